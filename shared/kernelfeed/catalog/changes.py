"""The ranker's inbox. Whoever alters a run records the change here, in the same transaction."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any
from uuid import UUID

import orjson

from kernelfeed.infra.database import Connection


class ChangeKind(StrEnum):
    """Each becomes the `run.*` event of its name, but for `amended`, which is only ranked."""

    PUBLISHED = "published"
    RETRACTED = "retracted"
    SUPERSEDED = "superseded"
    REINSTATED = "reinstated"
    VERIFIED = "verified"
    AMENDED = "amended"


@dataclass(frozen=True, slots=True)
class RunChange:
    group_id: int
    run_id: UUID
    kind: ChangeKind
    # The event's data besides `run`, such as its `reason`.
    data: dict[str, Any] | None = None
    traceparent: str | None = None


def change_between(before: Sequence[str], after: Sequence[str]) -> ChangeKind:
    """What to announce when a run's reasons for having no rank go from `before` to `after`."""
    gained = set(after) - set(before)
    if "SUPERSEDED" in gained:
        return ChangeKind.SUPERSEDED
    if gained & {"RETRACTED", "DISPUTED"}:
        return ChangeKind.RETRACTED
    if set(before) - set(after) and not {"RETRACTED", "SUPERSEDED", "DISPUTED"} & set(after):
        return ChangeKind.REINSTATED
    return ChangeKind.AMENDED


async def record_changes(transaction: Connection, changes: Iterable[RunChange]) -> None:
    """Like changes share a row. Nudge `GROUPS_TOUCHED` after the commit."""
    alike: dict[tuple[int, str, bytes | None, str | None], list[UUID]] = defaultdict(list)
    for change in changes:
        data = orjson.dumps(change.data) if change.data else None
        alike[change.group_id, change.kind.value, data, change.traceparent].append(change.run_id)
    if alike:
        await transaction.executemany(
            "INSERT INTO run_changes (group_id, kind, data, traceparent, run_ids)"
            " VALUES ($1, $2, $3, $4, $5)",
            [(*shared, run_ids) for shared, run_ids in alike.items()],
        )
