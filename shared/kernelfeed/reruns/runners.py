"""Runners: the keys whose signed results count, and whose they are."""

from collections.abc import Sequence

from kernelfeed.errors import ConflictError, NotFoundError, UsageError
from kernelfeed.infra.database import Connection, Executor, Row, load_queries, lock
from kernelfeed.models.reruns import Runner
from kernelfeed.reruns import effects, lifecycle, store
from kernelfeed.reruns.messages import WorkerState
from kernelfeed.text import clip, storable

SQL = load_queries(__file__)
_LONGEST_NAME = 100


async def add_runner(transaction: Connection, name: str, operator: str, public_key: str) -> Runner:
    """Adding the same again changes nothing."""
    name, operator = _tidy("A runner's name", name), _tidy("An operator's name", operator)
    await lock(transaction, "reruns")
    # Were `Acme` and `acme` two operators, one could replicate its own results by a slip.
    spellings = (runner.operator for runner in await list_runners(transaction))
    operator = next((s for s in spellings if s.casefold() == operator.casefold()), operator)
    if known := await runner_with_key(transaction, public_key):
        if known.revoked_at:
            raise ConflictError("RUNNER_REVOKED", "That key was revoked for good. Make a new one.")
        if (known.name, known.operator) != (name, operator):
            raise ConflictError(
                "RUNNER_EXISTS", f"That key is the runner {known.name}, of {known.operator}."
            )
        return known
    namesake = await transaction.fetchrow(SQL["find_runner"], name)
    if namesake and namesake["revoked_at"] is None:
        raise ConflictError(
            "RUNNER_EXISTS", f"The runner {name} has another key. Revoke it, or choose a new name."
        )
    (row,) = await transaction.fetch(SQL["add_runner"], public_key, name, operator)
    return _runner(row)


async def list_runners(database: Executor) -> list[Runner]:
    return [_runner(row) for row in await database.fetch(SQL["runners"])]


async def runner_with_key(database: Executor, public_key: str) -> Runner | None:
    row = await database.fetchrow(SQL["runner_by_key"], public_key)
    return _runner(row) if row else None


async def runners_of(database: Executor, workers: Sequence[WorkerState]) -> dict[str, Runner]:
    """By key, for those of these workers whose results count."""
    keys = [storable(worker.public_key) for worker in workers]
    rows = await database.fetch(SQL["active_runners"], keys) if keys else []
    return {row["public_key"]: _runner(row) for row in rows}


async def revoke_runner(transaction: Connection, reference: str) -> tuple[Runner, int]:
    """Take back its jobs and withdraw its results. Gives the number of runs that this touched."""
    found = await transaction.fetchrow(SQL["find_runner"], storable(reference))
    if found is None:
        raise NotFoundError("RUNNER_NOT_FOUND", f"There is no runner {clip(reference, 80)!r}.")
    (row,) = await transaction.fetch(SQL["revoke_runner"], found["public_key"])
    if found["revoked_at"]:
        return _runner(row), 0
    for attempt in await transaction.fetch(SQL["attempts_of_runner"], row["public_key"]):
        await store.advance(transaction, attempt, lifecycle.HandedBack(attempt["attempts"]))
    return _runner(row), await effects.withdraw(transaction, row["public_key"])


def _tidy(what: str, text: str) -> str:
    text = " ".join(text.split())
    if not 0 < len(text) <= _LONGEST_NAME or not text.isprintable():
        raise UsageError("BAD_NAME", f"{what} is 1 to {_LONGEST_NAME} printable characters.")
    return text


def _runner(row: Row) -> Runner:
    return Runner.model_validate(dict(row))
