"""Workers' heartbeats, and the lease replies that the scheduler leaves for them."""

from contextlib import suppress
from uuid import UUID

from pydantic import ValidationError

from kernelfeed.infra import presence
from kernelfeed.infra.bus import SOCKET_TIMEOUT, Bus
from kernelfeed.reruns.messages import LEASE_REPLY, LeaseReply, WorkerState

_REPLIES_KEPT_SECONDS = 60
# A blocking read must return before the socket times out.
LONGEST_WAIT = SOCKET_TIMEOUT * 0.6


def _state_key(name: str) -> str:
    return f"kernelfeed:worker:state:{name}"


def _replies_key(lease: UUID) -> str:
    return f"kernelfeed:worker:orders:{lease}"


async def beat(bus: Bus, state: WorkerState, *, lasts: float) -> None:
    await bus.redis.set(_state_key(state.name), state.model_dump_json(), px=round(lasts * 1000))


async def leave(bus: Bus, name: str) -> None:
    await bus.redis.delete(_state_key(name))


async def states_of(bus: Bus, names: list[str]) -> list[WorkerState]:
    """Those of these workers whose heartbeat has not lapsed."""
    states = []
    for body in await bus.redis.mget(map(_state_key, names)) if names else ():
        with suppress(ValidationError):
            states.append(WorkerState.model_validate_json(body or b""))
    return states


async def live_workers(bus: Bus) -> list[WorkerState]:
    return await states_of(bus, sorted(await presence.instances(bus, "worker")))


async def send_reply(bus: Bus, lease: UUID, reply: LeaseReply) -> None:
    key = _replies_key(lease)
    async with bus.redis.pipeline(transaction=True) as together:
        together.rpush(key, reply.model_dump_json()).expire(key, _REPLIES_KEPT_SECONDS)
        await together.execute()


async def next_reply(bus: Bus, lease: UUID, *, wait: float) -> LeaseReply | None:
    popped = await bus.redis.blpop([_replies_key(lease)], min(wait, LONGEST_WAIT))
    return LEASE_REPLY.validate_json(popped[1]) if popped else None
