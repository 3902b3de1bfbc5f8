"""A stand-in for the SOL-ExecBench API, on loopback."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.support import sol


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    # Promise the whole body, and hang up halfway.
    cut_off: bool = False
    # Answer only once this is set.
    after: threading.Event | None = None

    @classmethod
    def of(cls, data):
        return cls(json.dumps({"data": data}).encode())


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    at: float


class Leaderboard:
    def __init__(self, host="127.0.0.1"):
        self.kernels, self.rows, self.boards = {}, {}, {}
        self.page_cap = 100
        self.list_token = None
        # The list serves only this many rows, and its total counts these alone if `total_too`.
        self.window, self.total_too = None, False
        self.requests = []
        self._overrides = []
        self._server = ThreadingHTTPServer((host, 0), _handler_for(self))
        self._server.handle_error = lambda *_: None
        self.url = f"http://{host}:{self._server.server_port}/api"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def show(self, *rows, kernel=1):
        """Make these the whole list of a kernel."""
        self.kernels.setdefault(kernel, sol.kernel(kernel))
        self.rows[kernel] = list(rows)

    def show_board(self, *rows, kernel=1):
        self.kernels.setdefault(kernel, sol.kernel(kernel))
        self.boards[kernel] = {"evaluation_stack_version": "v1.1", "rankings": list(rows)}

    def close_list(self):
        self.list_token = "open-sesame"

    def load(self, folder):
        for file in (folder / "kernels").glob("*.json"):
            listed = json.loads((folder / "submissions" / file.name).read_bytes())
            self.kernels[int(file.stem)] = json.loads(file.read_bytes())["data"]
            self.rows[int(file.stem)] = listed["data"]["submissions"]

    def override(self, containing, reply, times=None):
        """Answer so to paths that contain the text. A function's None means "as usual"."""
        self._overrides.append([containing, reply, times])

    def mend(self):
        self._overrides.clear()

    def reply_to(self, target, headers):
        self.requests.append(Request(target, headers, time.monotonic()))
        for override in self._overrides:
            containing, reply, times = override
            if containing in target and times != 0:
                override[2] = times and times - 1
                if reply := reply() if callable(reply) else reply:
                    return reply
        return self._usual_reply(urlsplit(target), headers)

    def _usual_reply(self, target, headers):
        query = dict(parse_qsl(target.query))
        match target.path.split("/")[2:]:
            case ["kernels"]:
                return Reply.of({"kernels": [{"id": key} for key in sorted(self.kernels)]})
            case ["kernels", key] if int(key) in self.kernels:
                return Reply.of(self.kernels[int(key)])
            case ["submissions"]:
                if self.list_token and headers.get("Authorization") != f"Bearer {self.list_token}":
                    return Reply(b'{"detail": "Not authenticated"}', 401)
                rows = self.rows.get(int(query["kernel_id"]), [])
                offset, limit = int(query["offset"]), min(int(query["limit"]), self.page_cap)
                shown = rows[: self.window]
                page, total = shown[offset : offset + limit], len(shown if self.total_too else rows)
                return Reply.of({"submissions": page, "total": total, "offset": offset})
            case ["leaderboards"]:
                boards = [{"kernel_id": key, "gpu_type": "B200"} for key in self.boards]
                return Reply.of({"kernel_leaderboards": boards})
            case ["leaderboard", "kernel", key, "B200"] if int(key) in self.boards:
                board = self.boards[int(key)]
                if query.get("evaluation_stack_version") in (
                    None,
                    board["evaluation_stack_version"],
                ):
                    return Reply.of(board)
        return Reply(b'{"detail": "Not found"}', 404)


def _handler_for(leaderboard):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            reply = leaderboard.reply_to(self.path, dict(self.headers))
            if reply.after:
                reply.after.wait(60)
            self.send_response(reply.status)
            for name, value in ({"Content-Length": len(reply.body)} | reply.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(reply.body[: len(reply.body) // 2] if reply.cut_off else reply.body)
            self.close_connection = reply.cut_off

        def log_message(self, *_):
            pass

    return Handler


@pytest.fixture
def leaderboard():
    with Leaderboard() as started:
        yield started


def save_responses(folder, kernels, rows):
    """Write them as `kernelfeed import` reads them. Both are by kernel id."""
    for name in ("kernels", "submissions"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for key, definition in kernels.items():
        listed = {"submissions": rows.get(key, []), "total": len(rows.get(key, []))}
        (folder / "kernels" / f"{key}.json").write_text(json.dumps({"data": definition}))
        (folder / "submissions" / f"{key}.json").write_text(json.dumps({"data": listed}))
    return folder
