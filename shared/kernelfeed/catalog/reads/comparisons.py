"""Runs side by side: the winner or what differs, and every case that their kernels share."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from kernelfeed.catalog.comparison import Conditions, first_mismatch
from kernelfeed.catalog.reads.conditions import differing_fields
from kernelfeed.catalog.references import find_run_id
from kernelfeed.catalog.runs import run_from_row, runs_by_id
from kernelfeed.catalog.search.groups import SIGNATURES, WORKLOADS
from kernelfeed.display.labels import short
from kernelfeed.errors import InvalidError
from kernelfeed.infra.database import Executor, Row, load_queries
from kernelfeed.models.runs import Comparison, DifferingField, Run, SharedCase
from kernelfeed.text import clip, counted

SQL = load_queries(__file__)
MAX_RUNS, MAX_CASES = 10, 256


async def compare(database: Executor, references: Sequence[str]) -> Comparison:
    ids = list(dict.fromkeys([await find_run_id(database, r) for r in references[: MAX_RUNS + 1]]))
    if len(ids) < 2 or len(references) > MAX_RUNS:
        raise InvalidError("BAD_COMPARISON", f"Compare from 2 to {MAX_RUNS} different runs.")
    found = await runs_by_id(database, ids)
    runs = [found[run_id] for run_id in ids]
    keys, names = [run.comparison_key for run in runs], names_of(runs)
    groups = await database.fetch(SQL["conditions"], keys)
    mismatch = first_mismatch([Conditions(*row[:-1]) for row in groups])
    # A reference, a flag or stored inputs, which the manifests leave out.
    mismatch = mismatch or ("work" if len(groups) > 1 else None)
    (fields,) = await differing_fields(database, [keys])
    differences = [DifferingField(**each._asdict()) for each in fields]
    workload, *_ = (await WORKLOADS.load(database, [groups[0]["workload_digest"]])).values()
    is_total = workload.is_suite and len(workload.cases) > 1
    cases = [] if workload.is_suite else await _shared_cases(database, runs)
    winner = None if mismatch else _winner(runs)
    summary = _difference(mismatch, differences) if mismatch else _outcome(runs, names)
    if is_total and not mismatch:
        summary += f" The source gives only a total over its {len(workload.cases)} cases."
    return Comparison(
        runs=runs,
        names=names,
        comparable=mismatch is None,
        mismatch=mismatch,
        differences=differences,
        winner=None if winner is None else runs[winner].id,
        cases=cases,
        summary=summary + _tally(cases, names),
    )


def names_of(runs: Sequence[Run]) -> list[str]:
    """As little as tells them apart."""
    names = [clip(run.author.strip(), 60) or "(no name)" for run in runs]
    for marks in ([clip(r.implementation, 48) for r in runs], [short(r.digest) for r in runs]):
        marked = [f"{name} ({mark})" for name, mark in zip(names, marks, strict=True)]
        if len(set(names)) < len(names) and len(set(marked)) == len(marked):
            return [
                new if names.count(old) > 1 else old for old, new in zip(names, marked, strict=True)
            ]
    return names


def _winner(runs: Sequence[Run]) -> int | None:
    """Its place among runs of one group, unless the best of them tie."""
    ranks = [run.rank or math.inf for run in runs]
    best = min(ranks)
    return ranks.index(best) if best < math.inf and ranks.count(best) == 1 else None


def _difference(mismatch: str, differences: Sequence[DifferingField]) -> str:
    first = next((each for each in differences if each.condition == mismatch), None)
    values = first and " against ".join(clip(value, 60) for value in dict.fromkeys(first.values))
    named = f" ({first.field}: {values})" if first else ""
    return f"These runs differ in their {mismatch}{named}, so their results cannot be compared."


def _outcome(runs: Sequence[Run], names: Sequence[str]) -> str:
    ranked = sorted((run.rank, place) for place, run in enumerate(runs) if run.rank)
    if not ranked:
        return "None of these runs is ranked."
    if len(ranked) == 1:
        return f"Only the run by {names[ranked[0][1]]} is ranked."
    (rank, best), (next_rank, runner_up), *_ = ranked
    if rank == next_rank:
        return f"The best of these runs tie at rank {rank}."
    low, high = sorted(each.value for n in (best, runner_up) if (each := runs[n].primary))
    margin = ""
    if 0 < low < high:
        # Enough decimals for two digits of the difference.
        decimals = max(3, 1 - math.floor(math.log10((high - low) / low)))
        margin = f", by a factor of {high / low:.{decimals}f}"
    return f"The run by {names[best]} beats the run by {names[runner_up]}{margin}."


def _tally(cases: Sequence[SharedCase], names: Sequence[str]) -> str:
    if len(cases) < 2:
        return ""
    wins = Counter(case.winner for case in cases)
    parts = [f"{name} wins {wins[place]}" for place, name in enumerate(names)]
    parts += [f"{wins[None]} undecided"] if wins[None] else []
    return f" Of {counted(len(cases), 'shared case')}: {', '.join(parts)}."


async def _shared_cases(database: Executor, runs: Sequence[Run]) -> list[SharedCase]:
    """The groups in which each run's very kernel was measured, under that run's conditions."""
    by_group: dict[str, dict[int, Row]] = defaultdict(dict)
    for place, run in enumerate(runs):
        for row in await database.fetch(SQL["same_kernel"], run.id, MAX_CASES):
            by_group[row["comparison_key"]][place] = row
    shared = [
        list(rows.values())
        for rows in by_group.values()
        if len({row["id"] for row in rows.values()}) == len(runs)
    ]
    signatures = await SIGNATURES.load(database, (rows[0]["operation_digest"] for rows in shared))
    workloads = await WORKLOADS.load(database, (rows[0]["workload_digest"] for rows in shared))
    cases = []
    for rows in shared:
        workload, signature = (
            workloads[rows[0]["workload_digest"]],
            signatures[rows[0]["operation_digest"]],
        )
        its_runs = list(map(run_from_row, rows))
        case = SharedCase(case=workload.summary(signature), runs=its_runs, winner=_winner(its_runs))
        cases.append((list(workload.sizes(signature).values()), case))
    return [case for _, case in sorted(cases, key=lambda pair: pair[0])]
