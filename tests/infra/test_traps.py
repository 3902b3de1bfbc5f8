"""Each test is one way in which FastStream on Redis Streams would lose, repeat or stall work."""

import asyncio
import json
import logging
from contextlib import suppress
from typing import Any

import pytest

from kernelfeed.infra import consumer, consumer_groups
from kernelfeed.infra.bus import SOCKET_TIMEOUT, Bus
from kernelfeed.infra.consumer import MAX_DELIVERIES
from kernelfeed.infra.consumer_groups import ConsumerGroup
from kernelfeed.infra.service import Service
from kernelfeed.infra.streams import Stream
from kernelfeed.infra.telemetry.tracing import current_traceparent, span
from kernelfeed.models.base import Model
from tests.support.waiting import until


class Note(Model):
    number: int
    data: Any = None


NOTES = Stream("kernelfeed:notes", "readers", Note, "For tests.")


class Readers:
    def __init__(self, settings, bus):
        self.settings, self.bus = settings, bus
        self.handled, self.dead, self.batches, self.tasks = [], [], [], []

    async def start(self, before=None, batch=10, **overrides):
        async def handle(deliveries):
            self.batches.append(len(deliveries))
            if before:
                await before(deliveries)
            self.handled += [delivery.message for delivery in deliveries]

        async def keep_dead_letter(stream, entry, cause):
            self.dead.append((entry.body, cause))

        service = Service("reader", self.settings.model_copy(update=overrides), self.bus)
        service.consume(NOTES, handle, keep_dead_letter=keep_dead_letter, batch=batch)
        self.tasks.append(asyncio.create_task(service.run()))
        await until(lambda: service.healthy)
        return service

    async def stop(self):
        while self.tasks:
            task = self.tasks.pop()
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

    async def publish(self, *numbers):
        return [await self.bus.publish(NOTES, Note(number=number)) for number in numbers]

    async def drained(self):
        async def empty():
            return not await self.bus.redis.xlen(NOTES.name)

        await until(empty)
        return [note.number for note in self.handled]

    async def abandon(self, count=1):
        """Read entries as a consumer that is then killed."""
        await ConsumerGroup(self.bus, NOTES, "killed").create()
        await self.bus.redis.xreadgroup(NOTES.group, "killed", {NOTES.name: ">"}, count=count)


def errors_in(caplog):
    return [record.message for record in caplog.records if record.levelno >= logging.ERROR]


@pytest.fixture
async def readers(settings, bus):
    made = Readers(settings, bus)
    yield made
    await made.stop()


async def test_a_new_group_reads_what_came_before_it_and_a_restart_repeats_nothing(readers):
    await readers.publish(1, 2)
    await readers.start()
    assert await readers.drained() == [1, 2]
    await readers.stop()
    await readers.publish(3)
    await readers.start()
    assert await readers.drained() == [1, 2, 3]


async def test_what_a_killed_consumer_held_is_reclaimed_while_new_entries_flow(readers):
    await readers.publish(1, 2, 3)
    await readers.abandon(2)
    await readers.start()
    assert sorted(await readers.drained()) == [1, 2, 3]


async def test_one_consumer_does_not_take_the_whole_backlog(readers):
    await readers.publish(*range(7))
    await readers.start(batch=3)
    await readers.drained()
    assert readers.batches == [3, 3, 1]


async def test_work_that_outlasts_the_idle_time_is_done_once(readers, bus):
    async def outlast_three_reclaims(_):
        async def sweeps():
            return (await bus.redis.info("commandstats"))["cmdstat_xautoclaim"]["calls"]

        # The other copy looks every half of the idle time, so this is three idle times.
        first = await sweeps()

        async def enough():
            return await sweeps() >= first + 12

        await until(enough)

    await readers.start(outlast_three_reclaims, reclaim_after=1)
    await readers.start(outlast_three_reclaims, reclaim_after=1)
    await readers.publish(1)
    assert await readers.drained() == [1]
    assert readers.batches == [1]


async def test_an_invalid_entry_costs_only_itself(readers, bus):
    await readers.publish(1)
    await bus.redis.xadd(NOTES.name, {"json": b'{"number": "many"}'})
    await bus.redis.xadd(NOTES.name, {"body": b"\xff\xfe"})
    await readers.publish(2)
    await readers.start()
    assert await readers.drained() == [1, 2]
    assert [body for body, _ in readers.dead] == [b'{"number": "many"}', b"body \xff\xfe"]
    assert "number" in readers.dead[0][1]


async def test_a_message_that_always_fails_is_dead_lettered_and_its_batch_goes_on(readers):
    async def refuse_two(deliveries):
        if any(delivery.message.number == 2 for delivery in deliveries):
            raise RuntimeError("two is cursed")

    await readers.publish(1, 2, 3)
    await readers.start(refuse_two)
    assert await readers.drained() == [1, 3]
    ((body, cause),) = readers.dead
    assert (json.loads(body)["number"], "two is cursed" in cause) == (2, True)


async def test_a_message_that_keeps_killing_its_consumer_is_dead_lettered(readers, bus):
    ids = await readers.publish(1)
    await readers.abandon()
    await bus.redis.xclaim(NOTES.name, NOTES.group, "killed", 0, ids, retrycount=MAX_DELIVERIES)
    await readers.start(reclaim_after=0.2)
    assert await readers.drained() == []
    assert "never finished" in readers.dead[0][1]


async def test_an_outage_is_not_a_bad_message(readers):
    async def refuse_five_times(_):
        if len(readers.batches) <= 5:
            raise ConnectionRefusedError

    await readers.publish(1)
    await readers.start(refuse_five_times)
    assert (await readers.drained(), readers.dead) == ([1], [])


async def test_a_flush_makes_a_service_unhealthy_until_it_consumes_again(readers, bus):
    service = await readers.start()
    await bus.redis.flushall()
    await until(lambda: not service.healthy)
    await readers.publish(1)
    assert await readers.drained() == [1]
    await until(lambda: service.healthy)


async def test_neither_a_flush_nor_a_stop_in_mid_message_is_an_error(readers, monkeypatch, caplog):
    monkeypatch.setattr(consumer, "_GRACE_SECONDS", 0.1)
    await readers.start(before=lambda _: asyncio.Event().wait())
    await readers.bus.redis.flushall()
    await readers.publish(1)
    await until(lambda: readers.batches)
    await readers.stop()
    assert errors_in(caplog) == []


async def test_an_entry_taken_over_just_before_a_flush_is_handled(readers, monkeypatch, caplog):
    count = ConsumerGroup.deliveries

    async def flush_and_count(group, entry_id):
        await readers.bus.redis.flushall()
        return await count(group, entry_id)

    monkeypatch.setattr(ConsumerGroup, "deliveries", flush_and_count)
    await readers.publish(1)
    await readers.abandon()
    await readers.start(reclaim_after=0.2)
    await until(lambda: readers.handled or errors_in(caplog))
    assert (readers.handled, errors_in(caplog)) == ([Note(number=1)], [])


async def test_a_flush_just_after_the_group_was_made_skips_nothing(readers, bus, monkeypatch):
    async def made_and_lost(_):
        """Only FastStream's own attempt is left."""

    monkeypatch.setattr(ConsumerGroup, "create", made_and_lost)
    await readers.publish(1)
    await readers.start()
    assert await readers.drained() == [1]
    await bus.redis.flushall()
    await readers.publish(2)
    assert await readers.drained() == [1, 2]


async def test_trimming_keeps_everything_from_the_oldest_unacknowledged_entry(readers, bus):
    ids = await readers.publish(1, 2, 3, 4)
    await readers.abandon(3)
    await ConsumerGroup(bus, NOTES, "killed").acknowledge([ids[0], ids[2]])
    assert [entry_id for entry_id, _ in await bus.redis.xrange(NOTES.name)] == ids[1:]


async def test_a_departed_consumer_is_forgotten_only_once_it_holds_nothing(
    readers, bus, monkeypatch
):
    """Deleting a consumer drops its pending entries, which nobody could then reclaim."""
    monkeypatch.setattr(consumer_groups, "_FORGET_CONSUMER_AFTER_MS", -1)
    ids, group = await readers.publish(1), ConsumerGroup(bus, NOTES, "survivor")
    await readers.abandon()
    await group.forget_departed()
    assert await group.deliveries(ids[0]) == 1
    await group.acknowledge(ids)
    await group.forget_departed()
    assert await bus.redis.xinfo_consumers(NOTES.name, NOTES.group) == []


async def test_a_producer_waits_while_the_stream_is_long(readers, settings):
    async with Bus.open(settings.model_copy(update={"stream_max_bytes": 100_000})) as narrow:
        large = Note(number=1, data="x" * 150_000)
        await narrow.publish(NOTES, large)
        assert not await narrow.has_room(NOTES.name, 150_000)
        waiting = asyncio.create_task(narrow.publish(NOTES, large))
        await narrow.publish(NOTES, Note(number=2))
        assert not waiting.done()
        await readers.start()
        await waiting
    assert await readers.drained() == [1, 2, 1]


async def test_the_wire_is_plain_json_that_keeps_its_values_and_its_trace(readers, bus):
    parent, seen = "00-" + "ab" * 16 + "-" + "cd" * 8 + "-01", []

    async def note_trace(_):
        seen.append(current_traceparent())

    note = Note(number=2**70 + 1, data="not the payload")
    with span("test", [parent]):
        await bus.publish(NOTES, note)
    ((_, fields),) = await bus.redis.xrange(NOTES.name)
    assert json.loads(fields[b"json"]) == {"number": 2**70 + 1, "data": "not the payload"}
    await readers.start(note_trace)
    await readers.drained()
    assert readers.handled == [note]
    assert seen[0].split("-")[1] == "ab" * 16


async def test_an_idle_read_returns_before_the_socket_times_out(readers, bus):
    async with bus.redis.monitor() as monitor:
        await readers.start(reclaim_after=600)
        words = []
        while "BLOCK" not in words:
            words = (await monitor.next_command())["command"].split()
    assert int(words[words.index("BLOCK") + 1]) < SOCKET_TIMEOUT * 1000
