"""Whether something that claims to come from a runner does."""

from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from kernelfeed.errors import explain
from kernelfeed.infra.database import Executor
from kernelfeed.models.reruns import Runner
from kernelfeed.reruns.runners import runner_with_key
from kernelfeed.reruns.signing import Signed

T = TypeVar("T")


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
