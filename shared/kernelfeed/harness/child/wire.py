"""Messages between the harness and a sandboxed process: JSON, then safetensors. Never pickle."""

import json
import struct
from typing import Any

HEADER = struct.Struct("<IQ")
Message = dict[str, Any]
# Before its name, among a call's outputs: an input that the reference updates in place.
UPDATED = "input "
# A problem's generator gets a seed below this, as its own are. Some add it to their values.
GENERATOR_SEEDS = 1 << 20
SHRINK = "Make it smaller with --set."


class KernelError(Exception):
    """The kernel or the reference failed. `status` is that of the run that it becomes."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def no_room(what: str, needed: int, room: int) -> KernelError:
    """For a problem that makes its own inputs, whose size shows only in its sandbox."""
    return KernelError(
        "incomplete_evidence",
        f"{what} {needed >> 20:,} MiB, and this machine has room for {room >> 20:,} MiB. {SHRINK}",
    )


def head(message: Message, payload_size: int) -> bytes:
    """All of a frame that comes before its payload."""
    text = json.dumps(message).encode()
    return HEADER.pack(len(text), payload_size) + text
