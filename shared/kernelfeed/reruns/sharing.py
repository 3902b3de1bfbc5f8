"""What a request makes public: its code only if it asks, and nothing at all if it is private."""

from typing import Any

from kernelfeed.catalog import artifacts, code_access
from kernelfeed.errors import ForbiddenError, InvalidError
from kernelfeed.infra.api_keys import key_with_id
from kernelfeed.infra.database import Connection, Executor
from kernelfeed.models.reruns import RerunRequest
from kernelfeed.reruns.claims import ClaimedRun
from kernelfeed.reruns.visibility import restricting

# The columns that say what a rerun is about.
_IDENTIFYING = ("claim", "claimed_ns", "operation", "author", "solution", "request_id")


async def check_sharing(
    database: Executor, request: RerunRequest, requester: str, claim: ClaimedRun | None
) -> None:
    if not (request.private or request.share_code):
        return
    if request.private and request.share_code:
        raise InvalidError(
            "INVALID_REQUEST", "A request is `private` or has `shareCode`, not both."
        )
    key = await key_with_id(database, requester)
    if request.private and key is None:
        raise InvalidError(
            "INVALID_REQUEST", "A private rerun is read with the key that sent it: ask over HTTP."
        )
    if request.share_code and claim and request.bundle is None:
        stored = await artifacts.bundle_digest_of(database, claim.digest)
        if stored and not await code_access.readable(database, [stored], key):
            raise ForbiddenError(
                "NOT_OWNER", "Only the key that sent this run's code, or an admin, may share it."
            )


async def grant_readers(
    transaction: Connection,
    request: RerunRequest,
    requester: str,
    claim: ClaimedRun | None,
    bundle: str,
) -> None:
    """Whoever sends code may read it. Whoever only names a run gains nothing by that."""
    key = await key_with_id(transaction, requester)
    if request.bundle:
        if key:
            await code_access.grant(transaction, [bundle], requester)
    elif claim and (stored := await artifacts.bundle_digest_of(transaction, claim.digest)):
        if request.share_code:
            await code_access.share_own(transaction, claim.digest, key)
        await code_access.inherit(transaction, [bundle], stored)
    if request.share_code:
        await code_access.publish(transaction, [bundle])


def columns_for(request: RerunRequest, **columns: Any) -> dict[str, Any]:
    """Those of a new rerun. A private one's row does not say what it is about."""
    if not request.private:
        return columns
    hidden = {name: columns.pop(name) for name in _IDENTIFYING if name in columns}
    return columns | {"private": True, "restricted": restricting(None, **hidden)}


def as_asked(request: RerunRequest) -> bytes:
    """Without the options that are off, so that a request has one digest in every release."""
    off = {name for name in ("private", "share_code") if not getattr(request, name)}
    return request.model_dump_json(exclude={"id", *off}).encode()
