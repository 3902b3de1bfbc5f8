"""Why a run cannot be rerun as it is."""

from typing import Any

from kernelfeed.errors import KernelfeedError
from kernelfeed.infra.database import Executor
from kernelfeed.models.reruns import RerunRequest
from kernelfeed.models.runs import RunDetail
from kernelfeed.reruns import submit
from kernelfeed.sources.registry import source_of

_NOBODY = submit.Requester("a reader")


async def obstacle_to_rerun(
    database: Executor, run: RunDetail, implementation: dict[str, Any], *, may_read_code: bool
) -> str | None:
    """None if nothing is known to stand in the way. `implementation` is its manifest's spec."""
    if run.bundle:
        try:
            await submit.plan(database, RerunRequest(run=str(run.id)), _NOBODY)
        except KernelfeedError as refusal:
            # It may name the code's files.
            return str(refusal) if may_read_code else "Its private bundle cannot be run."
        return None
    source = source_of(run.source)
    if "source" in implementation:
        scrape = f" A scrape of {source.name} brings both, if it has them." if source else ""
        return (
            f"Its code is known, but a rerun also needs its problem, and it has no bundle.{scrape}"
        )
    return source.without_code if source and source.without_code else "Its code is not here."
