"""Answering the harness's requests until it hangs up."""

import json
import socket
import traceback

import torch

from kernelfeed.harness.child import blame
from kernelfeed.harness.child.probe import Probe
from kernelfeed.harness.child.reference import Reference
from kernelfeed.harness.child.solution import Solution
from kernelfeed.harness.child.wire import HEADER, KernelError, Message, head

_ROLES = {"probe": Probe, "reference": Reference, "solution": Solution}


def _fault(error: Exception, device: str) -> Message:
    if not isinstance(error, KernelError):
        traceback.print_exception(error)
        error = blame.of_exception(error, on_cpu=device == "cpu") or error
    if isinstance(error, KernelError):
        return {"fault": error.status, "reason": str(error)[:1000]}
    exhausted = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return {
        "fault": "resource_exceeded" if exhausted else "runtime_error",
        "reason": f"It raised {type(error).__name__}: {error}"[:1000],
    }


def _has_lost_its_device() -> bool:
    """After a fault on the GPU, every later CUDA call of this process fails too."""
    try:
        if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False


def serve(role: str, device: str, descriptor: str) -> None:
    channel = socket.socket(fileno=int(descriptor))
    channel.set_inheritable(False)
    requests = channel.makefile("rb")
    server = _ROLES[role](device)
    while header := requests.read(HEADER.size):
        text_size, payload_size = HEADER.unpack(header)
        request = json.loads(requests.read(text_size))
        number, step = request.pop("id"), request.pop("step")
        if payload_size:
            request["payload"] = requests.read(payload_size)
        try:
            # Any sandbox can answer for the probe, which spares starting one.
            answering = Probe(device) if hasattr(Probe, step) else server
            reply = {} if step == "ping" else getattr(answering, step)(**request) or {}
        except Exception as error:
            reply = _fault(error, device) | {"fatal": _has_lost_its_device()}
        payload = reply.pop("payload", b"")
        channel.sendall(head(reply | {"id": number}, len(payload)))
        if payload:
            channel.sendall(payload)
