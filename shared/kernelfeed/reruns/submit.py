"""The one path by which a request becomes a rerun, whichever way it came in."""

from collections.abc import Sequence
from datetime import UTC, datetime
from uuid import UUID

from pydantic import Field
from uuid_utils.compat import uuid7

from kernelfeed.catalog import artifacts
from kernelfeed.errors import (
    ConflictError,
    KernelfeedError,
    RateLimitedError,
)
from kernelfeed.infra.database import Connection, Executor, load_queries
from kernelfeed.infra.settings import Settings
from kernelfeed.infra.telemetry.tracing import current_traceparent
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.models.events import EventType
from kernelfeed.models.reruns import Rerun
from kernelfeed.problems.bundle import BUNDLE_MEDIA_TYPE
from kernelfeed.problems.mapping import operation_slug
from kernelfeed.reruns import store
from kernelfeed.reruns.idempotency import earlier_answer, forget_old_answers, keep_answer
from kernelfeed.reruns.rerun_plans import Plan
from kernelfeed.reruns.routing import Machine, route_to, waiting_reason
from kernelfeed.text import clip

SQL = load_queries(__file__)
_RETRY_AFTER = 60


class AdmissionSettings(Settings):
    max_queued_reruns: int = Field(
        1000, ge=1, description="Reruns that may wait at once. Further requests are refused."
    )


async def admit(
    transaction: Connection,
    planned: Plan,
    machines: Sequence[Machine],
    *,
    queue_limit: int,
    idempotency_key: str | None = None,
) -> tuple[Rerun, bool]:
    """The rerun, and whether it is new. A new one is announced."""
    requester, key = planned.requester.name, idempotency_key or planned.request.id
    # Not the plan's fingerprint, which may change once the first rerun has attached a bundle.
    asked = digest_bytes(planned.request.model_dump_json(exclude={"id"}).encode())
    if key and (earlier := await earlier_answer(transaction, requester, key)):
        if earlier["fingerprint"] != asked:
            raise ConflictError(
                "IDEMPOTENCY_CONFLICT", f"{clip(key, 80)!r} was already used for another request."
            )
        return await store.get_rerun(transaction, earlier["rerun_id"]), False
    twin = await transaction.fetchrow(SQL["in_flight"], planned.fingerprint)
    rerun_id = twin["id"] if twin else await _enqueue(transaction, planned, machines, queue_limit)
    if twin and planned.request.priority > twin["priority"]:
        await store.amend(transaction, rerun_id, priority=planned.request.priority)
    if key:
        await keep_answer(transaction, requester, key, rerun_id, asked)
    rerun = await store.get_rerun(transaction, rerun_id)
    if not twin:
        await store.announce(transaction, EventType.RERUN_QUEUED, rerun)
    return rerun, not twin


async def reject(transaction: Connection, request_id: str | None, error: KernelfeedError) -> UUID:
    """For a way in that has no other means of answering."""
    rerun_id: UUID = uuid7()
    await store.insert(
        transaction,
        id=rerun_id,
        state="rejected",
        request_id=request_id,
        code=error.code,
        reason=str(error),
        traceparent=current_traceparent(),
        finished_at=datetime.now(UTC),
    )
    rerun = await store.get_rerun(transaction, rerun_id)
    await store.announce(transaction, EventType.RERUN_REJECTED, rerun)
    return rerun_id


async def forget_old_requests(database: Executor) -> None:
    await forget_old_answers(database)
    await database.execute(SQL["forget_rejections"])


async def _enqueue(
    transaction: Connection, planned: Plan, machines: Sequence[Machine], queue_limit: int
) -> UUID:
    if await transaction.fetchval(SQL["queue_length"]) >= queue_limit:
        full = RateLimitedError(f"{queue_limit:,} reruns are waiting. Try later.", _RETRY_AFTER)
        full.code = "QUEUE_FULL"
        raise full
    bundle, claim, rerun_id = planned.bundle, planned.claim, uuid7()
    await artifacts.put_artifacts(transaction, [(BUNDLE_MEDIA_TYPE, bundle.as_bytes())])
    await store.insert(
        transaction,
        id=rerun_id,
        state="queued",
        request_id=planned.request.id,
        requester=planned.requester.name,
        fingerprint=planned.fingerprint,
        subject=planned.subject.model_dump_json().encode(),
        claim=claim and claim.id,
        claimed_ns=claim and claim.nanoseconds,
        operation=operation_slug(bundle.definition),
        author=clip(bundle.solution.author),
        hardware=planned.hardware,
        route=route_to(planned.hardware),
        priority=planned.request.priority,
        reason=waiting_reason(planned.hardware, machines),
        traceparent=current_traceparent(),
    )
    return rerun_id
