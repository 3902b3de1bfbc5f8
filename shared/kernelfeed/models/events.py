from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from operator import not_
from typing import Annotated, Any, Final, Literal, get_args
from uuid import UUID

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from kernelfeed.catalog.state import Evidence
from kernelfeed.models.base import Model
from kernelfeed.models.reruns import Rerun
from kernelfeed.models.runs import Flag, Run
from kernelfeed.text import clip, suggestion

EVENT_SOURCE = "urn:kernelfeed"
SEQUENCE_DIGITS = 20
TYPE_PREFIX = "kernelfeed."
# Sent to one webhook on request. It is in no log, and its sequence is zero.
TEST_EVENT: Final = "kernelfeed.subscription.test"
_MAX_VALUES = 20


def format_sequence(sequence: int) -> str:
    return str(sequence).zfill(SEQUENCE_DIGITS)


class EventType(StrEnum):
    RUN_PUBLISHED = "kernelfeed.run.published"
    RUN_RETRACTED = "kernelfeed.run.retracted"
    RUN_SUPERSEDED = "kernelfeed.run.superseded"
    RUN_REINSTATED = "kernelfeed.run.reinstated"
    RUN_VERIFIED = "kernelfeed.run.verified"
    RUN_AUDIT_FAILED = "kernelfeed.run.audit_failed"
    LEADER_CHANGED = "kernelfeed.group.leader_changed"
    RERUN_QUEUED = "kernelfeed.rerun.queued"
    RERUN_STARTED = "kernelfeed.rerun.started"
    RERUN_FINISHED = "kernelfeed.rerun.finished"
    RERUN_REJECTED = "kernelfeed.rerun.rejected"
    SOURCE_FAILING = "kernelfeed.source.failing"
    SOURCE_RECOVERED = "kernelfeed.source.recovered"
    SOURCE_BACKFILLED = "kernelfeed.source.backfilled"
    CATALOG_RESTORED = "kernelfeed.catalog.restored"


class Event(Model):
    """A CloudEvent. Its `id` is the same on every channel and every redelivery."""

    specversion: Literal["1.0"] = "1.0"
    id: UUID
    source: str
    type: str
    subject: str
    time: datetime
    datacontenttype: str = "application/json"
    sequence: str = Field(description="Zero-padded; counts up from 1, and skips only at a restore.")
    traceparent: str | None = None
    backfill: bool = Field(
        False, exclude_if=not_, description="It tells of a source's history, and is no news."
    )
    data: dict[str, Any]

    @property
    def run(self) -> Run | None:
        """The run of a `run.*` event."""
        return self._run("run")

    @property
    def leader(self) -> Run | None:
        """The new leader of `group.leader_changed`, unless the group has no ranked run left."""
        return self._run("leader")

    @property
    def previous(self) -> Run | None:
        """The leader before it, if there was one."""
        return self._run("previous")

    @property
    def rerun(self) -> Rerun | None:
        """The rerun of a `rerun.*` event, of `run.verified` or of `run.audit_failed`."""
        return Rerun.model_validate(self.data["rerun"]) if self.data.get("rerun") else None

    def _run(self, role: str) -> Run | None:
        return Run.model_validate(self.data[role]) if self.data.get(role) else None


def _listed(value: object) -> object:
    return [] if value is None else [value] if isinstance(value, str) else value


def _split(value: object) -> object:
    values = _listed(value)
    if isinstance(values, list | tuple) and all(isinstance(each, str) for each in values):
        return [part.strip().lower() for each in values for part in each.split(",")]
    return values


def _known_types(names: list[str]) -> list[str]:
    """Full names, from names with or without their prefix, and families such as `rerun.*`."""
    found: list[str] = []
    for name in names:
        full = TYPE_PREFIX + name.removeprefix(TYPE_PREFIX)
        meant = [kind.value for kind in EventType if full in (kind, kind.rpartition(".")[0] + ".*")]
        if not meant:
            known = [kind.removeprefix(TYPE_PREFIX) for kind in EventType]
            raise _unknown(full.removeprefix(TYPE_PREFIX), "an event type", known)
        found += meant
    return list(dict.fromkeys(found))


def _known_levels(value: object) -> object:
    names = _split(value)
    for name in names if isinstance(names, list) else ():
        if isinstance(name, str) and name not in get_args(Evidence):
            raise _unknown(name, "an evidence level", get_args(Evidence))
    return names


def _flags(value: object) -> object:
    names = _split(value)
    return (
        [n.upper() if isinstance(n, str) else n for n in names]
        if isinstance(names, list)
        else names
    )


def _unknown(name: str, what: str, known: Sequence[str]) -> ValueError:
    hint = suggestion(name[:200], known)
    return ValueError(f"{clip(name, 60)!r} is not {what}.{hint} They are {', '.join(known)}")


_Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00]*$")]
_Few = Field(max_length=_MAX_VALUES)
_Names = Annotated[list[_Name], _Few, BeforeValidator(_listed)]


class EventFilter(Model):
    """An event must pass every filter that is given, with any one of that filter's values."""

    # A misspelt filter must not quietly select everything.
    model_config = ConfigDict(extra="forbid")

    type: Annotated[list[str], _Few, BeforeValidator(_split), AfterValidator(_known_types)] = Field(
        [], description="Such as `run.published`, `kernelfeed.run.published` or `rerun.*`."
    )
    source: _Names = Field([], description="Such as `sol-execbench`.")
    operation: _Names = Field([], description="An operation's slug.")
    group: _Names = Field([], description="A comparison key, or a unique prefix.")
    gpu: _Names = Field([], description="`NVIDIA B200`, or just `b200`.")
    author: _Names = Field([], description="Of a change of leader: the new one, or the old.")
    dethroned: _Names = Field([], description="An author who lost first place in a group.")
    evidence: Annotated[list[Evidence], _Few, BeforeValidator(_known_levels)] = Field(
        [], description="The run's level, exactly."
    )
    flag: Annotated[list[Flag], _Few, BeforeValidator(_flags)] = Field(
        [], description="One that the run has, such as `FAILS_AUDIT`."
    )
    max_rank: int | None = Field(None, ge=1, le=2**31 - 1)

    def as_query(self) -> dict[str, Any]:
        """The filters that are given, as they stand in a URL."""
        given = self.model_dump(include=set(EventFilter.model_fields))
        return {name: value for name, value in given.items() if value}
