"""A private rerun's result. It goes to its sender alone: it makes no run, and judges none."""

from kernelfeed.catalog import artifacts, code_access
from kernelfeed.infra.api_keys import key_with_id
from kernelfeed.infra.database import Connection, Row
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.reruns import lifecycle, store
from kernelfeed.reruns.claims import claimed_run
from kernelfeed.reruns.messages import Result
from kernelfeed.reruns.redaction import redacted
from kernelfeed.reruns.results import checked
from kernelfeed.reruns.signing import Signed
from kernelfeed.reruns.visibility import restricting
from kernelfeed_scheduler.context import Context
from kernelfeed_scheduler.results import outcome_of


async def finish(
    context: Context, transaction: Connection, row: Row, result: Result, bundle: str
) -> None:
    published = checked(result, bundle)
    spec, log = result.spec, published.log
    await artifacts.put_artifacts(transaction, [("text/plain", log)] if log else [])
    key = await key_with_id(transaction, row["requester"])
    # A rerun of somebody else's private code must not show what that code prints.
    if await code_access.readable(transaction, [spec.bundle], key):
        await code_access.grant(transaction, [digest_bytes(log)], row["requester"])
    else:
        published = checked(result := redacted(result), bundle)
    claim = await claimed_run(transaction, spec.claim) if spec.claim else None
    outcome = outcome_of(result, published, claim, context.settings.rerun_tolerance)
    outcome |= {"runs": [], "cases": [case | {"run": None} for case in outcome["cases"]]}
    await store.advance(transaction, row, lifecycle.Measured(result.attempt))
    measured = await store.rerun_row(transaction, row["id"])
    assert measured is not None
    restricted = restricting(row, **outcome)
    await store.advance(transaction, measured, lifecycle.Published(), restricted=restricted)


async def has_counted(transaction: Connection, signed: Signed, result: Result) -> bool:
    """No copy of its result is kept by which to know a redelivery, so its lease has to do."""
    row = await store.rerun_row(transaction, result.rerun_id)
    if row is None or not (row["private"] and row["measured"]):
        return False
    return (row["lease"], row["runner_key"]) == (result.lease, signed.public_key)
