"""How large a request's head and body may be."""

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive, Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from kernelfeed.errors import KernelfeedError, TooLargeError
from kernelfeed_api.backend import API_PREFIX

MAX_URL_BYTES = 16 << 10
# Every filter with all its values fits. Parsing takes time by the square of their number.
MAX_PARAMETERS = 200
MAX_BODY_BYTES = 256 << 10
# It checks the key first, and then reads a bundle up to a limit of its own.
_READS_ITS_OWN_BODY = f"{API_PREFIX}/reruns"
MAX_HEAD_BYTES = 64 << 10


class _UrlTooLongError(TooLargeError):
    status = 414


def check_url(scope: Scope) -> None:
    query = scope["query_string"]
    if len(scope["raw_path"]) + len(query) > MAX_URL_BYTES:
        raise _UrlTooLongError("TOO_LARGE", f"A URL is at most {MAX_URL_BYTES:,} bytes.")
    if query.count(b"&") >= MAX_PARAMETERS:
        raise _UrlTooLongError("TOO_LARGE", f"A URL has at most {MAX_PARAMETERS} parameters.")
    if "\0" in scope["path"] or b"%00" in query:
        raise KernelfeedError("BAD_TEXT", "A URL cannot hold a NUL character.")


def with_bounded_body(scope: Scope, receive: Receive) -> Receive:
    size = 0

    async def bounded() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > MAX_BODY_BYTES:
            # FastAPI would turn any other exception into a 400 of its own.
            raise HTTPException(413, f"A request's body is at most {MAX_BODY_BYTES:,} bytes.")
        return message

    return receive if scope["path"] == _READS_ITS_OWN_BODY else bounded


class BoundedProtocol(HttpToolsProtocol):
    # What has arrived since the parser last handed anything on. A body's trailers count too.
    _held = 0

    def data_received(self, data: bytes) -> None:
        self._held += len(data)
        super().data_received(data)
        if self._held > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"A request's headers are at most {MAX_HEAD_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        self._held = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)
