"""Entries that were read: each is decoded and handled, or else becomes a dead letter."""

import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic

from opentelemetry.trace import StatusCode
from pydantic import ValidationError
from tenacity import AsyncRetrying, retry_if_result, stop_after_attempt, wait_incrementing

from kernelfeed.errors import KernelfeedError, explain
from kernelfeed.infra.retries import describe, retry_outages
from kernelfeed.infra.streams import M, Stream
from kernelfeed.infra.telemetry import metrics
from kernelfeed.infra.telemetry.tracing import span

log = logging.getLogger(__name__)

ATTEMPTS = 3
_PAUSE = 0.1


@dataclass(frozen=True, slots=True)
class Entry:
    id: bytes
    body: bytes
    traceparent: str | None

    @classmethod
    def read(cls, entry_id: bytes, fields: dict[bytes, bytes]) -> "Entry":
        # Without the `json` field, keep what there is, so that the dead letter shows the mistake.
        body = fields.get(b"json", b" ".join(b"%s %s" % field for field in fields.items()))
        traceparent = fields.get(b"traceparent", b"")[:100].decode(errors="replace")
        return cls(entry_id, body, traceparent or None)


@dataclass(frozen=True, slots=True)
class Delivery(Generic[M]):
    message: M
    entry: Entry


Handler = Callable[[Sequence[Delivery[M]]], Awaitable[None]]
# Takes the stream's name, an entry that will never be handled, and the cause.
DeadLetterKeeper = Callable[[str, Entry, str], Awaitable[None]]


class Dispatcher(Generic[M]):
    """Gets each entry handled or dead-lettered, so that it can be acknowledged."""

    def __init__(
        self, stream: Stream[M], handler: Handler[M], keep_dead_letter: DeadLetterKeeper
    ) -> None:
        self._stream, self._handler, self._keep_dead_letter = stream, handler, keep_dead_letter

    async def deliver(self, entries: Sequence[Entry]) -> None:
        deliveries = []
        for entry in entries:
            try:
                self._stream.screen(entry.body)
                deliveries.append(Delivery(self._stream.adapter.validate_json(entry.body), entry))
            except ValidationError as error:
                await self.keep_dead_letter(entry, f"The message is malformed: {explain(error)}")
            except KernelfeedError as error:
                await self.keep_dead_letter(entry, str(error))
        if len(deliveries) > 1 and await self._try(deliveries) is None:
            return
        for delivery in deliveries:
            await self._deliver_alone(delivery)

    async def keep_dead_letter(self, entry: Entry, cause: str) -> None:
        log.warning("dead letter", extra={"stream": self._stream.name, "cause": cause})
        await retry_outages(
            partial(self._keep_dead_letter, self._stream.name, entry, cause), "keep a dead letter"
        )
        metrics.messages.add(1, {"stream": self._stream.name, "outcome": "dead_letter"})

    async def _deliver_alone(self, delivery: Delivery[M]) -> None:
        retrying = AsyncRetrying(
            retry=retry_if_result(bool),
            stop=stop_after_attempt(ATTEMPTS),
            wait=wait_incrementing(_PAUSE, _PAUSE),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        error: Exception | None = await retrying(self._try, [delivery])
        if error is not None:
            cause = f"Handling failed {ATTEMPTS} times: {describe(error)}"
            await self.keep_dead_letter(delivery.entry, cause)

    async def _try(self, deliveries: Sequence[Delivery[M]]) -> Exception | None:
        name = f"process {self._stream.name}"
        causes = (delivery.entry.traceparent for delivery in deliveries)
        started = time.monotonic()
        with span(name, causes, messages=len(deliveries)) as processing:
            try:
                await retry_outages(partial(self._handler, deliveries), name)
            except Exception as error:
                log.exception("a handler failed", extra={"stream": self._stream.name})
                processing.set_status(StatusCode.ERROR, type(error).__name__)
                return error
        metrics.handling.record(time.monotonic() - started, {"stream": self._stream.name})
        metrics.messages.add(len(deliveries), {"stream": self._stream.name, "outcome": "handled"})
        return None
