"""The one path by which a request becomes a rerun, whichever way it came in."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self
from uuid import UUID

from pydantic import Field, ValidationError
from uuid_utils.compat import uuid7

from kernelfeed.catalog import artifacts, bundle_files, code_access
from kernelfeed.catalog.references import find_run_id
from kernelfeed.errors import (
    ConflictError,
    ForbiddenError,
    InvalidError,
    KernelfeedError,
    RateLimitedError,
    explain,
)
from kernelfeed.infra.api_keys import key_with_id
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Connection, Database, Executor, Row, load_queries
from kernelfeed.infra.settings import Settings
from kernelfeed.infra.telemetry.tracing import current_traceparent
from kernelfeed.manifests.digests import digest, digest_bytes
from kernelfeed.models.events import EventType
from kernelfeed.models.keys import ApiKey
from kernelfeed.models.reruns import Rerun, RerunRequest
from kernelfeed.problems.bundle import BUNDLE_MEDIA_TYPE, Bundle
from kernelfeed.problems.mapping import operation_slug
from kernelfeed.reruns import queue, sharing, store
from kernelfeed.reruns.claims import ClaimedRun, claimed_run
from kernelfeed.reruns.messages import JobSpec
from kernelfeed.reruns.requests import job_spec_of
from kernelfeed.reruns.routing import needs_of_job, route_to
from kernelfeed.reruns.turns import AUTOMATIC
from kernelfeed.reruns.workers import live_workers
from kernelfeed.text import clip

SQL = load_queries(__file__)
_RETRY_AFTER = 60


@dataclass(frozen=True, slots=True)
class Requester:
    """Who asks: an API key's id, or the name of a way in that has no keys."""

    name: str
    is_admin: bool = False
    # Nobody waits for its reruns, so they go last.
    automatic: bool = False

    @classmethod
    def of(cls, key: ApiKey) -> Self:
        return cls(str(key.id), key.allows("admin"))


@dataclass(frozen=True, slots=True)
class Plan:
    """A request that has passed every check that does not depend on the queue."""

    request: RerunRequest
    requester: Requester
    bundle: Bundle
    spec: JobSpec
    claim: ClaimedRun | None
    needs: list[str]

    @property
    def hardware(self) -> str | None:
        return self.request.hardware or (self.claim.gpu if self.claim else None)

    @property
    def precedence(self) -> int:
        if self.requester.automatic:
            return AUTOMATIC
        return self.request.priority if self.requester.is_admin else 0

    @property
    def fingerprint(self) -> str:
        """Equal for requests that would do the same work."""
        work = [self.spec.as_json(), route_to(self.hardware)]
        return digest([*work, "private"] if self.request.private else work)


async def plan(database: Executor, request: RerunRequest, requester: Requester) -> Plan:
    if request.as_source and not requester.is_admin:
        raise ForbiddenError("MISSING_SCOPE", "`asSource` needs a key with the admin scope.")
    claim, stored = None, None
    if request.run is not None:
        claim = await claimed_run(database, await find_run_id(database, request.run.strip()))
        stored = await _stored_bundle(database, claim)
    await sharing.check_sharing(database, request, requester.name, claim)
    # A large bundle takes long enough to check that it would hold up other requests.
    return await asyncio.to_thread(_plan, request, requester, claim, stored)


def _plan(
    request: RerunRequest, requester: Requester, claim: ClaimedRun | None, stored: Bundle | None
) -> Plan:
    bundle = request.bundle or stored
    if bundle is None:
        raise InvalidError(
            "NO_SOURCE",
            "This run's code and problem are not here, so there is nothing to run. Attach them: "
            "`kernelfeed rerun RUN --bundle DIR`, or a `bundle` beside `run` in the request.",
        )
    if claim is None:
        return Plan(request, requester, bundle, job_spec_of(bundle), None, needs_of_job(bundle))
    if request.bundle:
        # A bundle's own faults are named before it is compared with anything.
        job_spec_of(bundle)
    bundle = claim.narrowed(bundle)
    if stored and stored.notice:
        # A copy of a source's code is that code, and keeps its credit.
        noticed = bundle.model_copy(update={"notice": stored.notice})
        bundle = noticed if noticed.solution == stored.solution else bundle
    # All of it must be the same: a false reference could make an honest kernel look wrong.
    is_stored = stored is not None and claim.narrowed(stored).as_bytes() == bundle.as_bytes()
    spec = job_spec_of(bundle, claim.digest, is_source=request.as_source or is_stored)
    return Plan(request, requester, bundle, spec, claim, needs_of_job(bundle))


async def _stored_bundle(database: Executor, claim: ClaimedRun) -> Bundle | None:
    name = await artifacts.bundle_digest_of(database, claim.digest)
    found = await artifacts.get_artifact(database, name) if name else None
    try:
        bundle = Bundle.model_validate_json(found[1]) if found else None
    except ValidationError as error:
        raise InvalidError(
            "INVALID_BUNDLE", f"The run's stored bundle cannot be read: {explain(error)}."
        ) from None
    files = await bundle_files.get_files(database, bundle.file_digests) if bundle else None
    return bundle and bundle.model_copy(update={"files": files})


class SubmitSettings(Settings):
    max_queued_reruns: int = Field(
        1000, ge=1, description="Reruns that may wait at once. Further requests are refused."
    )
    max_queued_per_key: int = Field(
        200, ge=1, description="Reruns of one key that may wait at once. Redis counts as one key."
    )


async def enqueue(
    database: Database,
    bus: Bus,
    request: RerunRequest,
    requester: Requester,
    settings: SubmitSettings,
    idempotency_key: str | None = None,
) -> Rerun:
    planned = await plan(database.pool, request, requester)
    await queue.note_workers(database.pool, await live_workers(bus))
    async with store.changing_reruns(database, bus) as transaction:
        rerun, _ = await admit(transaction, planned, settings, idempotency_key)
    return rerun


async def admit(
    transaction: Connection,
    planned: Plan,
    settings: SubmitSettings,
    idempotency_key: str | None = None,
) -> tuple[Rerun, bool]:
    """The rerun, and whether it is new. A new one is announced."""
    requester, key = planned.requester.name, idempotency_key or planned.request.id
    sender = await key_with_id(transaction, requester)
    # Not the plan's fingerprint, which may change once the first rerun has attached a bundle.
    asked = digest_bytes(sharing.as_asked(planned.request))
    if key and (earlier := await earlier_answer(transaction, requester, key)):
        if earlier["fingerprint"] != asked:
            raise ConflictError(
                "IDEMPOTENCY_CONFLICT", f"{clip(key, 80)!r} was already used for another request."
            )
        return await store.get_rerun(transaction, earlier["rerun_id"], sender), False
    await sharing.grant_readers(
        transaction, planned.request, requester, planned.claim, planned.spec.bundle
    )
    await code_access.inherit(transaction, planned.bundle.file_digests, planned.spec.bundle)
    twin = await transaction.fetchrow(SQL["in_flight"], planned.fingerprint, requester)
    if twin is None:
        await _require_room(transaction, planned.requester, settings)
    rerun_id = twin["id"] if twin else await _insert(transaction, planned)
    if twin and (priority := planned.request.priority) > twin["priority"]:
        await store.amend(transaction, rerun_id, priority=priority, precedence=planned.precedence)
    if key:
        await keep_answer(transaction, requester, key, rerun_id, asked)
    rerun = await store.get_rerun(transaction, rerun_id)
    if not twin:
        await store.announce(transaction, EventType.RERUN_QUEUED, rerun)
    if rerun.private:
        rerun = await store.get_rerun(transaction, rerun_id, sender)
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
    await database.execute(SQL["forget_old_answers"])
    await database.execute(SQL["forget_rejections"])


async def _require_room(
    transaction: Connection, requester: Requester, settings: SubmitSettings
) -> None:
    ((waiting, theirs),) = await transaction.fetch(SQL["queue_lengths"], requester.name)
    # Half of the queue is kept for people's own requests.
    if waiting >= settings.max_queued_reruns / (2 if requester.automatic else 1):
        cause = f"{waiting:,} reruns are waiting."
    elif theirs >= settings.max_queued_per_key and not requester.automatic:
        cause = f"{theirs:,} of your reruns are waiting, which is the limit for one key."
    else:
        return
    full = RateLimitedError(f"{cause} Try later.", _RETRY_AFTER)
    full.code = "QUEUE_FULL"
    raise full


async def _insert(transaction: Connection, planned: Plan) -> UUID:
    bundle, claim, rerun_id = planned.bundle, planned.claim, uuid7()
    await artifacts.put_artifacts(transaction, [(BUNDLE_MEDIA_TYPE, bundle.as_bytes())])
    await bundle_files.put_files(transaction, bundle)
    columns = sharing.columns_for(
        planned.request,
        id=rerun_id,
        state="queued",
        request_id=planned.request.id,
        requester=planned.requester.name,
        fingerprint=planned.fingerprint,
        spec=planned.spec.model_dump_json().encode(),
        claim=claim and claim.id,
        claimed_ns=claim and claim.nanoseconds,
        operation=operation_slug(bundle.definition),
        author=clip(bundle.solution.author),
        solution=clip(bundle.solution.name),
        hardware=planned.hardware,
        route=route_to(planned.hardware),
        needs=planned.needs,
        priority=planned.request.priority,
        precedence=planned.precedence,
        traceparent=current_traceparent(),
    )
    await store.insert(transaction, **columns)
    return rerun_id


async def earlier_answer(database: Executor, requester: str, key: str) -> Row | None:
    return await database.fetchrow(SQL["earlier_answer"], requester, _hashed(key))


async def keep_answer(
    transaction: Connection, requester: str, key: str, rerun_id: UUID, fingerprint: str = ""
) -> None:
    await transaction.execute(SQL["keep_answer"], requester, _hashed(key), fingerprint, rerun_id)


def _hashed(key: str) -> str:
    return digest_bytes(key.encode(errors="replace"))
