"""Our Redis streams, and those that only say that there is work in Postgres."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from kernelfeed.models.base import Model

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Stream(Generic[M]):
    """A Redis stream with one consumer group of ours. An entry's `json` field is the message."""

    name: str
    group: str
    message_type: Any
    description: str
    # Where outsiders write: raises `KernelfeedError` for an entry that is too costly to parse.
    screen: Callable[[bytes], object] = len

    @cached_property
    def adapter(self) -> TypeAdapter[M]:
        return TypeAdapter(self.message_type)


class Notification(Model):
    pass


GROUPS_TOUCHED: Stream[Notification] = Stream(
    "kernelfeed:groups-touched",
    "ranker",
    Notification,
    "Runs have changed, so groups need ranking.",
)
EVENTS_PENDING: Stream[Notification] = Stream(
    "kernelfeed:events-drafted", "notifier", Notification, "Events wait for their sequence numbers."
)
