from collections.abc import Sequence

from kernelfeed.catalog.comparison import Conditions, first_mismatch
from kernelfeed.catalog.references import find_run_id
from kernelfeed.catalog.runs import runs_by_id
from kernelfeed.errors import InvalidError
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.models.runs import Comparison, Run

SQL = load_queries(__file__)
MAX_RUNS = 10


async def compare(database: Executor, references: Sequence[str]) -> Comparison:
    ids = list(dict.fromkeys([await find_run_id(database, r) for r in references[: MAX_RUNS + 1]]))
    if len(ids) < 2 or len(references) > MAX_RUNS:
        raise InvalidError("BAD_COMPARISON", f"Compare from 2 to {MAX_RUNS} different runs.")
    found = await runs_by_id(database, ids)
    runs = [found[run_id] for run_id in ids]
    rows = await database.fetch(SQL["conditions"], [run.comparison_key for run in runs])
    mismatch = first_mismatch([Conditions(*row) for row in rows])
    winner, summary = _outcome(runs, mismatch)
    return Comparison(
        runs=runs,
        comparable=mismatch is None,
        mismatch=mismatch,
        winner=winner.id if winner else None,
        summary=summary,
    )


def _outcome(runs: Sequence[Run], mismatch: str | None) -> tuple[Run | None, str]:
    if mismatch:
        return None, f"These runs differ in their {mismatch}, so their results cannot be compared."
    ranked = sorted((run for run in runs if run.rank), key=lambda run: run.rank or 0)
    if not ranked:
        return None, "None of these runs is ranked."
    if len(ranked) == 1:
        return ranked[0], f"Only the run by {ranked[0].author} is ranked."
    best, runner_up, *_ = ranked
    if best.rank == runner_up.rank:
        return None, f"The best of these runs tie at rank {best.rank}."
    margin = ""
    if best.primary and runner_up.primary and best.primary.value > 0:
        margin = f", by a factor of {runner_up.primary.value / best.primary.value:.3f}"
    return best, f"The run by {best.author} beats the run by {runner_up.author}{margin}."
