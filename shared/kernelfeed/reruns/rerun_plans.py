"""What a rerun request would have measured, checked before it joins the queue."""

import asyncio
from dataclasses import dataclass

from pydantic import ValidationError

from kernelfeed.catalog import artifacts
from kernelfeed.catalog.references import find_run_id
from kernelfeed.errors import (
    ForbiddenError,
    InvalidError,
    explain,
)
from kernelfeed.infra.database import Executor
from kernelfeed.manifests.digests import digest
from kernelfeed.models.reruns import RerunRequest
from kernelfeed.problems.bundle import Bundle
from kernelfeed.reruns.claims import ClaimedRun, claimed_run
from kernelfeed.reruns.messages import Subject
from kernelfeed.reruns.requests import subject_of
from kernelfeed.reruns.routing import route_to


@dataclass(frozen=True, slots=True)
class Requester:
    """Who asks: an API key's id, or the name of a way in that has no keys."""

    name: str
    is_admin: bool = False


@dataclass(frozen=True, slots=True)
class Plan:
    """A request that has passed every check that does not depend on the queue."""

    request: RerunRequest
    requester: Requester
    bundle: Bundle
    subject: Subject
    claim: ClaimedRun | None

    @property
    def hardware(self) -> str | None:
        return self.request.hardware or (self.claim.gpu if self.claim else None)

    @property
    def fingerprint(self) -> str:
        """Equal for requests that would do the same work."""
        return digest([self.subject.as_json(), route_to(self.hardware)])


async def plan(database: Executor, request: RerunRequest, requester: Requester) -> Plan:
    if request.as_source and not requester.is_admin:
        raise ForbiddenError("MISSING_SCOPE", "`asSource` needs a key with the admin scope.")
    claim, stored = None, None
    if request.run is not None:
        claim = await claimed_run(database, await find_run_id(database, request.run.strip()))
        stored = await _stored_bundle(database, claim)
    # A large bundle takes long enough to check that it would hold up other requests.
    return await asyncio.to_thread(_plan, request, requester, claim, stored)


def _plan(
    request: RerunRequest, requester: Requester, claim: ClaimedRun | None, stored: Bundle | None
) -> Plan:
    bundle = request.bundle or stored
    if bundle is None:
        raise InvalidError(
            "NO_SOURCE",
            "This run's source code was never published, so there is nothing to run. Attach it: "
            "`kernelfeed rerun RUN --bundle DIR`, or a `bundle` beside `run` in the request.",
        )
    if claim is None:
        return Plan(request, requester, bundle, subject_of(bundle), None)
    if request.bundle:
        # A bundle's own faults are named before it is compared with anything.
        subject_of(bundle)
    bundle = claim.narrowed(bundle)
    # All of it must be the same: a false reference could make an honest kernel look wrong.
    is_stored = stored is not None and claim.narrowed(stored).as_bytes() == bundle.as_bytes()
    subject = subject_of(bundle, claim.digest, is_source=request.as_source or is_stored)
    return Plan(request, requester, bundle, subject, claim)


async def _stored_bundle(database: Executor, claim: ClaimedRun) -> Bundle | None:
    name = await artifacts.bundle_digest_of(database, claim.digest)
    found = await artifacts.get_artifact(database, name) if name else None
    try:
        return Bundle.model_validate_json(found[1]) if found else None
    except ValidationError as error:
        raise InvalidError(
            "INVALID_BUNDLE", f"The run's stored bundle cannot be read: {explain(error)}."
        ) from None
