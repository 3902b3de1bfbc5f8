"""Signed results: whether one counts, storing it, and its way into an export and back."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from kernelfeed.catalog import artifacts, code_access
from kernelfeed.errors import explain
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Connection, Executor, Row, load_queries
from kernelfeed.infra.delivery import Entry
from kernelfeed.infra.telemetry.tracing import current_traceparent
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.models.reruns import Runner
from kernelfeed.problems.bundle import BUNDLE_MEDIA_TYPE, Bundle
from kernelfeed.problems.outline import OUTLINE_MEDIA_TYPE, Outline
from kernelfeed.reruns import audits, effects
from kernelfeed.reruns.messages import RESTORED_RESULTS, ExportedResult, Result
from kernelfeed.reruns.publication import Publication, publication_of
from kernelfeed.reruns.runners import runner_with_key
from kernelfeed.reruns.signing import Signed

T = TypeVar("T")

SQL = load_queries(__file__)
_PREFETCH = 10


class UntrustedError(Exception):
    """It must change nothing. The message is its dead letter's cause."""


class UnregisteredError(UntrustedError):
    pass


def opened(signed: Signed, adapter: TypeAdapter[T]) -> T:
    if not signed.is_intact():
        raise UntrustedError("Its signature does not match: it was altered, or never signed.")
    try:
        return adapter.validate_json(signed.payload)
    except ValidationError as error:
        raise UntrustedError(f"What was signed is malformed: {explain(error)}") from None


async def runner_of(database: Executor, signed: Signed) -> Runner:
    runner = await runner_with_key(database, signed.public_key)
    if runner is None:
        raise UnregisteredError(f"Its key, {signed.public_key}, is not a registered runner's.")
    if runner.revoked_at:
        raise UnregisteredError(f"Its runner, {runner.name}, has been revoked.")
    return runner


@dataclass(frozen=True)
class StoredResult:
    row: Row
    result: Result
    outline: Outline
    published: Publication


async def read(database: Executor, digest: str) -> StoredResult:
    (row,) = await database.fetch(SQL["result"], digest)
    result = Result.model_validate_json(Signed.model_validate_json(row["body"]).payload)
    outline = _outline_in(row)
    return StoredResult(row, result, outline, publication_of(result, outline))


def _outline_in(row: Row) -> Outline:
    if row["media_type"] == OUTLINE_MEDIA_TYPE:
        return Outline.model_validate_json(row["bundle"])
    return Outline.of(Bundle.model_validate_json(row["bundle"]))


def checked(result: Result, bundle: str | Outline) -> Publication:
    if isinstance(bundle, str) and digest_bytes(bundle.encode()) != result.spec.bundle:
        raise UntrustedError("Its bundle is not the one that was signed for.")
    try:
        if isinstance(bundle, str):
            bundle = Outline.of(Bundle.model_validate_json(bundle))
        return publication_of(result, bundle)
    except (ValueError, TypeError, OverflowError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise UntrustedError(f"It makes no valid runs: {cause}.") from None


async def is_known(transaction: Connection, result: Result) -> bool:
    return bool(await transaction.fetchval(SQL["result_is_known"], result.rerun_id))


async def entry_that_brought(transaction: Connection, signed: Signed) -> bytes | None:
    entry_id: bytes | None = await transaction.fetchval(SQL["entry_that_brought"], signed.digest)
    return entry_id


async def store(
    transaction: Connection,
    signed: Signed,
    result: Result,
    bundle: str | Outline,
    runner: Runner,
    entry: Entry,
    *,
    reviewed: bool = False,
) -> None:
    """Its evidence goes in before its runs do, so that they are `verified` when published."""
    spec, published = result.spec, checked(result, bundle)
    if isinstance(bundle, str):
        kept = (BUNDLE_MEDIA_TYPE, bundle.encode())
        await artifacts.link_bundles(transaction, dict.fromkeys(published.runs, spec.bundle))
    else:
        kept = (OUTLINE_MEDIA_TYPE, bundle.model_dump_json().encode())
    logs, samples = [published.log] if published.log else [], published.samples
    await artifacts.put_artifacts(
        transaction,
        [kept, *(("text/plain", log) for log in logs), *(("application/json", s) for s in samples)],
    )
    await code_access.grant(transaction, list(map(digest_bytes, samples)), code_access.EVERYONE)
    await code_access.inherit(transaction, list(map(digest_bytes, logs)), spec.bundle)
    await effects.vouch(transaction, published.verified, signed.digest, runner.operator)
    await audits.record_cases(transaction, signed.digest, result, published)
    await transaction.execute(
        SQL["add_result"],
        signed.digest,
        result.rerun_id,
        signed.public_key,
        signed.model_dump_json().encode(),
        entry.id,
        digest_bytes(kept[1]),
        spec.claim,
        reviewed,
        published.runs,
        current_traceparent(),
    )


async def export_signed_results(
    connection: Connection, *, whole: bool
) -> AsyncIterator[dict[str, Any]]:
    """All but those of revoked runners. It needs an open transaction.

    Unless it is `whole`, a result of private code goes in its redacted form, if it has one.
    """
    async for row in connection.cursor(SQL["results_to_export"], prefetch=_PREFETCH):
        signed = Signed.model_validate_json(row["body"])
        exported = ExportedResult(signed=signed, reviewed=row["reviewed"], public=row["public"])
        if row["media_type"] == OUTLINE_MEDIA_TYPE:
            exported.outline = _outline_in(row)
        elif whole or row["public"]:
            exported.bundle = row["bundle"].decode()
        elif signed.redacted:
            exported.signed, exported.outline = signed.redacted, _outline_in(row)
        else:
            continue
        yield exported.as_json()


async def restore_signed_results(bus: Bus, rows: Iterable[dict[str, Any]]) -> None:
    """Hand them to the scheduler. Raises `ValueError` at a row of another shape.

    One whose runner is not registered becomes a dead letter, to be replayed once it is.
    """
    for row in rows:
        await bus.publish(RESTORED_RESULTS, ExportedResult.model_validate(row))
