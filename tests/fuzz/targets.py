"""The parsers that we wrote. Each takes any bytes, and may refuse them only in its own way."""

import base64
import gzip
import json
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qs
from uuid import UUID

import zstandard
from pydantic import AwareDatetime, TypeAdapter, ValidationError

from kernelfeed.errors import KernelfeedError
from kernelfeed.events.filters import Selector
from kernelfeed.files.documents import Document, Fault, read_documents
from kernelfeed.infra.cursors import Int32, Text, decode_cursor, encode_cursor
from kernelfeed.manifests.fields import MAX_INTEGER, Duration
from kernelfeed.models.events import EventFilter
from kernelfeed.problems.expressions import ExpressionError, evaluate
from kernelfeed.reruns.requests import read_request, request_id_in
from tests.support.reruns import bundle_json

_DURATION = TypeAdapter(Duration)


def expressions(data):
    with suppress(ExpressionError):
        value = evaluate(data.decode(errors="replace"), {"a": 7, "b": 0, "n": MAX_INTEGER})
        assert type(value) is int
        assert abs(value) <= MAX_INTEGER


def durations(data):
    with suppress(ValidationError):
        assert 0 <= _DURATION.validate_python(data.decode(errors="replace")) <= MAX_INTEGER


def files(data):
    with tempfile.NamedTemporaryFile(suffix=(".json", ".yaml")[len(data) % 2], buffering=0) as file:
        file.write(data)
        assert all(isinstance(each, Document | Fault) for each in read_documents(Path(file.name)))


def cursors(data):
    text = data.decode(errors="replace")
    for shape in (UUID, Text, tuple[Int32, Int32, AwareDatetime, UUID]):
        for cursor in (text, base64.urlsafe_b64encode(data).decode()):
            with suppress(KernelfeedError):
                position = decode_cursor(cursor, shape)
                assert decode_cursor(encode_cursor(position), shape) == position


def filters(data):
    query = parse_qs(data.decode(errors="replace"))
    query |= {"maxRank": query["maxRank"][0]} if "maxRank" in query else {}
    with suppress(ValidationError):
        wanted = EventFilter.model_validate(query)
        assert (
            Selector(EventFilter.model_validate(wanted.as_query())).clauses
            == Selector(wanted).clauses
        )


def rerun_requests(data):
    assert isinstance(request_id_in(data), str | None)
    with suppress(KernelfeedError):
        request = read_request(data)
        assert request.run is not None or request.bundle is not None


# Each target, with inputs that it accepts, for a fuzzer to start from.
TARGETS = {
    expressions: [b"(a + 1) * n // 2 ** 3 % 5 - -a / 7"],
    durations: [b"7.8 us", "1.5µs".encode(), b"12 s"],
    files: [
        b'{"a": [1, 2.5e3, "x"]}\n{"b": null}\n',
        b'[{"a": NaN},\n {"b": "\\ud83d\\ude00"}]',
        b"a: &x [1, {b: 2026-01-01}]\nc: *x\n---\n<<: {d: !!float 1}\n",
        '{"a": 1}\r\n'.encode("utf-16"),
        gzip.compress(b'{"a": 1}\n', mtime=0),
        zstandard.compress(b'{"a": 1}\n'),
    ],
    cursors: [b'[1,1,"2026-01-01T00:00:00Z","01900000-0000-7000-8000-000000000000"]', b'"a"'],
    filters: [b"type=run.*,rerun.queued&gpu=B200&maxRank=3&evidence=verified&author=a&group=abcd"],
    rerun_requests: [
        b'{"id": "a", "run": "abcd", "priority": 1, "hardware": "B200", "asSource": false}',
        json.dumps({"bundle": bundle_json()}).encode(),
    ],
}
