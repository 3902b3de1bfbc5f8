"""Plans that request reruns and wait for them."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

from kernelfeed.client.calls import checked, get, may_pass, pages, request, segment
from kernelfeed.client.steps import Items, Pause, Plan
from kernelfeed.errors import KernelfeedError, UsageError
from kernelfeed.models.reruns import Rerun, RerunRequest, RerunState
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.definition import Value
from kernelfeed.reruns import comparison

# Seconds between looks: a twentieth of the wait so far, within these.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 0.5


def rerun(
    run: str | UUID | None = None,
    *,
    bundle: Bundle | Mapping[str, Any] | str | Path | None = None,
    solution: str | Path | None = None,
    overrides: Mapping[str, Value] | None = None,
    hardware: str | None = None,
    priority: int = 0,
    as_source: bool = False,
    private: bool = False,
    share_code: bool = False,
    idempotency_key: str | None = None,
) -> Plan[Rerun]:
    """Queue a rerun of a run, a bundle or both. Asking again with the same key queues no other.

    A path as `bundle`, and `solution`, are read as `kernelfeed rerun` reads them.
    `overrides` are its `--set`.
    """
    if isinstance(bundle, str | Path):
        # Late, since the file readers are slow to import and most programs need none.
        from kernelfeed.problems.folders import read_bundle

        bundle = read_bundle(Path(bundle), Path(solution) if solution else None, overrides)
    elif solution or overrides:
        given_alone = "`solution`" if solution else "`overrides`"
        raise UsageError(
            "INVALID_REQUEST", f"{given_alone} needs the path of its folder as `bundle`."
        )
    given = {"bundle": bundle, "hardware": hardware, "priority": priority, "as_source": as_source}
    given |= {"private": private, "share_code": share_code}
    asked = checked(RerunRequest, given | {"run": run and str(run)})
    return request(
        Rerun,
        "POST",
        "/reruns",
        json=asked.model_dump(mode="json", exclude_unset=True),
        headers={"Idempotency-Key": idempotency_key or str(uuid4())},
    )


def get_rerun(rerun_id: str | UUID) -> Plan[Rerun]:
    return get(Rerun, f"/reruns/{segment(rerun_id)}")


def reruns(state: RerunState | None = None) -> Items[Rerun]:
    """Newest first."""
    return pages(Rerun, "/reruns", state=state)


def compare_reruns(first: str | UUID, second: str | UUID) -> Plan[comparison.RerunComparison]:
    return comparison.compare_reruns((yield from get_rerun(first)), (yield from get_rerun(second)))


def cancel_rerun(rerun_id: str | UUID) -> Plan[Rerun]:
    return request(Rerun, "DELETE", f"/reruns/{segment(rerun_id)}")


def wait_for_rerun(
    rerun_id: str | UUID,
    timeout: float | None = None,
    on_progress: Callable[[Rerun], object] | None = None,
) -> Plan[Rerun]:
    """The rerun once it has ended, however it did. Raises `TimeoutError` after `timeout` seconds.

    `on_progress` is called with the rerun each time that it has changed.
    """
    started, seen = time.monotonic(), None
    while True:
        try:
            current = yield from get_rerun(rerun_id)
        except KernelfeedError as error:
            if not may_pass(error):
                raise
        else:
            if on_progress and current != seen:
                on_progress(current)
            if current.ended:
                return current
            seen = current
        if timeout is not None and time.monotonic() - started >= timeout:
            raise TimeoutError(f"Rerun {rerun_id} has not ended after {timeout:g} s.")
        yield Pause(min(max((time.monotonic() - started) / 20, _SHORTEST_PAUSE), _LONGEST_PAUSE))
