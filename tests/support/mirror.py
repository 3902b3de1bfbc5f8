"""A stand-in for GitHub, Hugging Face and GPU MODE's site, all at one origin on loopback."""

import hashlib
import io
import json
import re
from collections import Counter
from urllib.parse import parse_qsl, unquote

import pytest

from kernelfeed.problems.bundle import Bundle
from kernelfeed.sources.items import Failure, Records, Withheld
from kernelfeed.sources.mapped import Candidate, Skip
from kernelfeed.sources.registry import mapper_for
from kernelfeed.sources.scrapes import live_scrape, saved_scrape
from kernelfeed.sources.settings import ScraperSettings
from tests.support.leaderboard import Leaderboard, Reply

LIGER, KERNELBENCH = "linkedin/Liger-Kernel", "ScalingIntelligence/KernelBench"
FLASHINFER, KERNELBOT = "flashinfer-ai/flashinfer-trace", "GPUMODE/kernelbot-data"
PROBLEMS = "gpu-mode/reference-kernels"
LIGER_CSV = "benchmark/data/all_benchmark_data.csv"


def files_under(folder, prefix=""):
    found = (file for file in folder.rglob("*") if file.is_file())
    return {f"{prefix}{file.relative_to(folder)}": file.read_bytes() for file in found}


def save(folder, files):
    for path, body in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(body)
    return folder


class Mirror(Leaderboard):
    def __init__(self, host="127.0.0.1"):
        super().__init__(host)
        self.url = self.url.removesuffix("/api")
        # The site's responses by path, and each repository's files by path.
        self.site, self._repositories, self._commits = {}, {}, {}
        # A scrape goes on reading the commit that it was told of. A pinned one gets the latest.
        self._by_commit = {}
        # The filter service cuts every cell of a response whose code is longer than this in all.
        self.code_per_response = 1 << 20
        self._code = {}

    def commit(self, repository, files):
        """Make these all of its files."""
        listed = sorted((path, hashlib.sha1(body).hexdigest()) for path, body in files.items())
        sha = hashlib.sha1(json.dumps(listed).encode()).hexdigest()
        self._repositories[repository] = self._by_commit[sha] = files
        self._commits[repository] = sha
        self._code = {}

    def load_reference(self, reference):
        self.commit(LIGER, {LIGER_CSV: (reference / "liger/all_benchmark_data.csv").read_bytes()})
        self.commit(KERNELBENCH, files_under(reference / "kernelbench/timing", "results/timing/"))
        self.commit(FLASHINFER, files_under(reference / "flashinfer/dataset"))
        self.commit(KERNELBOT, files_under(reference / "gpu-mode/dataset"))
        site = files_under(reference / "gpu-mode/site")
        self.site = {path.removesuffix(".json"): body for path, body in site.items()}

    def paths(self):
        return [request.path for request in self.requests]

    def _usual_reply(self, target, headers):
        match [unquote(part) for part in target.path.split("/")[1:]]:
            case ["repos", owner, name, "commits"] if f"{owner}/{name}" in self._commits:
                return _json([{"sha": self._commits[f"{owner}/{name}"]}])
            case ["api", "datasets", owner, name, *_] if f"{owner}/{name}" in self._commits:
                name = f"{owner}/{name}"
                sha = self._commits[name]
                siblings = [{"rfilename": path} for path in self._by_commit[sha]]
                return _json({"id": name, "sha": sha, "siblings": siblings})
            case ["filter"]:
                return self._filter(dict(parse_qsl(target.query)))
            case path if "/".join(path) in self.site:
                return Reply(self.site["/".join(path)])
            case ["datasets", owner, name, "resolve", sha, *path] | [owner, name, sha, *path]:
                latest = self._repositories.get(f"{owner}/{name}", {})
                body = self._by_commit.get(sha, latest).get("/".join(path))
                if body is not None:
                    return _ranged(body, headers.get("Range"))
        return Reply(b"Not found", 404)

    def _filter(self, query):
        terms, length = query["where"].split(" OR "), int(query["length"])
        ids = [re.fullmatch(r'"submission_id"=(\d+)', term) for term in terms]
        if len(terms) > 50 or length > 100 or not all(ids):
            return Reply(b'{"error": "The query is invalid."}', 422)
        known = self._code_in(query["config"])
        rows = [(int(n[1]), code) for n in ids for code in known.get(int(n[1]), ())][:length]
        cut = sum(len(code or "") for _, code in rows) > self.code_per_response
        return _json(
            {
                "rows": [
                    {
                        "row": {"submission_id": key, "code": code[:20] if cut else code},
                        "truncated_cells": ["code"] if cut else [],
                    }
                    for key, code in rows
                ],
                "partial": False,
            }
        )

    def _code_in(self, config):
        from pyarrow import parquet

        if config not in self._code:
            self._code[config] = known = {}
            for path, body in self._repositories[KERNELBOT].items():
                if path.startswith(f"{config}/"):
                    table = parquet.ParquetFile(io.BytesIO(body)).read(["submission_id", "code"])
                    for key, code in zip(*table.to_pydict().values(), strict=True):
                        known.setdefault(key, []).append(code)
        return self._code[config]


def _json(value):
    return Reply(json.dumps(value).encode())


def _ranged(body, asked):
    if asked is None:
        return Reply(body)
    start, last = map(int, re.fullmatch(r"bytes=(\d+)-(\d+)", asked).groups())
    part = body[start : last + 1]
    return Reply(part, 206, {"Content-Range": f"bytes {start}-{start + len(part) - 1}/{len(body)}"})


@pytest.fixture
def mirror():
    with Mirror() as started:
        yield started


class Read:
    """A scrape's items, and what the mappers make of its records. It needs no server."""

    def __init__(self, items):
        self.items = items
        self.mapped = [
            mapper_for(page.format, page.context).map(record.text)
            for page in self.of(Records)
            for record in page.records
        ]
        self.runs = [m.outcome for m in self.mapped if isinstance(m.outcome, Candidate)]
        self.causes = [failure.cause for failure in self.of(Failure)]
        self.skipped = Counter(m.outcome.reason for m in self.mapped if isinstance(m.outcome, Skip))
        self.skipped += Counter({each.reason: each.count for each in self.of(Withheld)})

    def of(self, kind):
        return [item for item in self.items if isinstance(item, kind)]

    def bundles(self):
        stored = (m.extras.bundle for m in self.mapped if m.extras and m.extras.bundle)
        return [Bundle.model_validate_json(each.body) for each in stored]


async def scraped(name, stand_in, **overrides):
    settings = ScraperSettings(**{"request_interval": 0, "request_backoff": 0.001} | overrides)
    return Read([item async for item in live_scrape(name, settings, stand_in.url).items])


async def read_saved(path):
    return Read([item async for item in saved_scrape(path).items])
