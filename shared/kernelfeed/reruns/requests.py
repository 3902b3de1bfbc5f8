"""Reading a rerun request. Every way in reads it here, so all refuse alike."""

import json
import re
from contextlib import suppress
from itertools import islice

from pydantic import TypeAdapter, ValidationError

from kernelfeed.errors import InvalidError, TooLargeError, explain
from kernelfeed.files.parsed import past_values
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.models.base import Model
from kernelfeed.models.reruns import RequestId, RerunRequest
from kernelfeed.problems import mapping
from kernelfeed.problems.bundle import Bundle, implementation_manifest
from kernelfeed.problems.runnable import check_runnable
from kernelfeed.problems.stored_inputs import MAX_SENT_BYTES, MAX_SENT_FILE_BYTES
from kernelfeed.reruns.messages import JobSpec
from kernelfeed.reruns.routing import route_to

MAX_REQUEST_BYTES = 8 << 20
# With its stored inputs, in base64.
MAX_BODY_BYTES = MAX_REQUEST_BYTES + MAX_SENT_BYTES * 4 // 3 + (1 << 20)
_STORED_FILE = re.compile(rb'"sha256:[0-9a-f]{64}"\s*+:\s*+"([\w+/\\=-]*+)"')
# Two bytes make a value, which takes hundreds once it is parsed, and more if it is at fault.
MAX_REQUEST_VALUES = 100_000
_TOO_MUCH_STORED = (
    f"A request's stored inputs are at most {MAX_SENT_BYTES >> 20} MiB, and "
    f"{MAX_SENT_FILE_BYTES >> 20} MiB in one file. Send fewer of its workloads."
)
_FIRST_ID = re.compile(rb'"id"\s*:\s*("(?:[^"\\]|\\.){1,1200}")')


class _Identified(Model, coerce_numbers_to_str=True):
    id: RequestId


def read_request(body: bytes) -> RerunRequest:
    try:
        request = RerunRequest.model_validate_json(_bounded_text(body))
    except UnicodeError:
        raise InvalidError("INVALID_REQUEST", "The request is not UTF-8 text.") from None
    except ValidationError as error:
        raise InvalidError("INVALID_REQUEST", f"{explain(error)}.") from None
    if request.run is None and request.bundle is None:
        raise InvalidError("INVALID_REQUEST", "A request needs a `run`, a `bundle`, or both.")
    if request.as_source and (request.run is None or request.bundle is None):
        raise InvalidError("INVALID_REQUEST", "`asSource` needs both a `run` and a `bundle`.")
    if not route_to(request.hardware):
        raise InvalidError("INVALID_REQUEST", "`hardware` is a name such as B200, gpu or cpu.")
    return request


def check_size(size: int) -> None:
    if size > MAX_REQUEST_BYTES:
        raise TooLargeError("TOO_LARGE", f"A rerun request is at most {MAX_REQUEST_BYTES:,} bytes.")


def check_body(body: bytes) -> None:
    """Stored inputs have a limit of their own, and do not count towards the request's."""
    if len(body) <= MAX_REQUEST_BYTES:
        return
    sizes = [f.end(1) - f.start(1) for f in islice(_STORED_FILE.finditer(body), MAX_REQUEST_VALUES)]
    # Less what padding may have added.
    files = [size * 3 // 4 - 2 for size in sizes]
    if sum(files) > MAX_SENT_BYTES or max(files, default=0) > MAX_SENT_FILE_BYTES:
        raise TooLargeError("TOO_LARGE", _TOO_MUCH_STORED)
    check_size(len(body) - sum(sizes))


def check_arriving(size: int) -> None:
    if size > MAX_BODY_BYTES:
        limit = f"A rerun request is at most {MAX_REQUEST_BYTES:,} bytes."
        raise TooLargeError("TOO_LARGE", f"{limit} {_TOO_MUCH_STORED}")


def request_id_in(body: bytes) -> str | None:
    """The `id` of a request that may be broken, so that its refusal can still find its sender."""
    with suppress(ValueError, TooLargeError):
        return _Identified.model_validate_json(_bounded_text(body)).id
    if found := _FIRST_ID.search(body):
        with suppress(ValueError):
            return TypeAdapter[str](RequestId).validate_json(found[1])
    return None


def job_spec_of(bundle: Bundle, claim: str | None = None, *, is_source: bool = False) -> JobSpec:
    """Raises `InvalidError` now for a bundle whose runs could not be written down later."""
    definition = bundle.definition
    check_runnable(bundle)
    try:
        operation = mapping.operation_manifest(definition).digest
        cases = [mapping.case_manifest(definition, operation, case) for case in bundle.workloads]
        return JobSpec(
            bundle=digest_bytes(bundle.as_bytes()),
            operation=operation,
            implementation=implementation_manifest(definition, operation, bundle.solution).digest,
            workloads=tuple(case.digest for case in cases),
            claim=claim,
            is_source=is_source,
        )
    except (ValueError, TypeError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else str(error)
        raise InvalidError("INVALID_BUNDLE", f"The bundle cannot be described: {cause}.") from None


def _bounded_text(body: bytes) -> str:
    check_body(body)
    # Windows tools write a byte order mark, or UTF-16.
    text = body.decode(json.detect_encoding(body))
    if past_values(text, MAX_REQUEST_VALUES):
        raise TooLargeError(
            "TOO_LARGE", f"A rerun request holds at most {MAX_REQUEST_VALUES:,} JSON values."
        )
    return text
