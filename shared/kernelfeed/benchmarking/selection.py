"""From what the user named to the bundles that are run."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import orjson
from pydantic import ValidationError

from kernelfeed.errors import InvalidError, UsageError, explain
from kernelfeed.harness.measurement import Checks
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.definition import Workload
from kernelfeed.problems.folders import read_bundle, solution_file, solutions_in
from kernelfeed.problems.overrides import Overrides
from kernelfeed.problems.runnable import check_runnable
from kernelfeed.text import clip

REFERENCE = "reference"
_STORED = "rerun:"


@dataclass(frozen=True, kw_only=True)
class Request:
    problem: str
    solutions: Sequence[str] = ()
    baseline: str | None = None
    cases: Sequence[str] = ()
    overrides: Overrides = field(default_factory=dict)
    check_only: bool = False
    replay: str | None = None
    fail_if_slower: float | None = None

    def __post_init__(self) -> None:
        percent = self.fail_if_slower
        if percent is None:
            return
        if not (math.isfinite(percent) and percent >= 0):
            raise _usage("--fail-if-slower takes a percentage, such as 5")
        if self.baseline is None:
            raise _usage("--fail-if-slower needs a --baseline to be slower than")
        if not self.checks.timed:
            raise _usage("--fail-if-slower needs times, which --check-only and --replay leave out")

    @property
    def checks(self) -> Checks:
        return Checks(timed=not (self.check_only or self.replay), replay=self.replay)


@dataclass(frozen=True)
class Entry:
    name: str
    bundle: Bundle
    file: Path | None
    # How to name it again on a command line.
    argument: str | None
    has_last_case: bool


@dataclass(frozen=True)
class Selection:
    solutions: list[Entry]
    baseline: Entry | None

    @property
    def entries(self) -> list[Entry]:
        return [*self.solutions, *filter(None, [self.baseline])]


def select(request: Request) -> Selection:
    """Raises `KernelfeedError` for whatever can be seen to be amiss before anything runs."""
    if request.problem.startswith(_STORED) and not Path(request.problem).exists():
        return _of_rerun(request)
    named: Sequence[str | None] = list(dict.fromkeys(request.solutions))
    named = named or [str(file) for file in solutions_in(Path(request.problem))] or [None]
    entries = [_entry(request, each) for each in named]
    baseline = _entry(request, request.baseline, entries[0]) if request.baseline else None
    if baseline:
        # Named alone, it is timed against itself, which shows how small a difference is noise.
        entries = [each for each in entries if not _is_same(each, baseline)] or entries
    selection = Selection(entries, baseline)
    for entry in selection.entries:
        if _problem_of(entry) != _problem_of(entries[0]):
            raise _usage(
                f"{entries[0].name} and {entry.name} solve different problems. Name the solutions "
                "of one with --solution"
            )
    return _with_distinct_names(selection)


def _entry(request: Request, named: str | None, sibling: Entry | None = None) -> Entry:
    place, wanted = Path(request.problem), Path(named) if named else None
    try:
        gathered = read_bundle(place, wanted, request.overrides)
    except InvalidError:
        if named != REFERENCE or sibling is None:
            raise
        bundle = sibling.bundle.with_reference_as_solution()
        return Entry(REFERENCE, bundle, None, None, sibling.has_last_case)
    try:
        entry = _with_cases(Bundle.model_validate_json(orjson.dumps(gathered)), request.cases)
    except (ValidationError, InvalidError, orjson.JSONEncodeError) as error:
        cause = f"{explain(error)}." if isinstance(error, ValidationError) else error
        code = getattr(error, "code", "INVALID_BUNDLE")
        raise InvalidError(code, f"{place}, with {named or 'its solution'}: {cause}") from None
    return replace(entry, file=solution_file(place, wanted), argument=named)


def _of_rerun(request: Request) -> Selection:
    """The one way in that needs a server, to fetch what a rerun ran."""
    from kernelfeed import Client

    if request.solutions or request.baseline or request.overrides:
        raise _usage("A rerun is run as it was sent. To change it, save it with `kernelfeed get`")
    with Client() as client:
        return of_bundles(request, client.bundle(request.problem))


def of_bundles(request: Request, solution: Bundle, baseline: Bundle | None = None) -> Selection:
    entry = _with_cases(solution, request.cases)
    return Selection([entry], _with_cases(baseline, request.cases) if baseline else None)


def _with_cases(bundle: Bundle, cases: Sequence[str]) -> Entry:
    for wanted in cases:
        if not any(_goes_by(workload, wanted) for workload in bundle.workloads):
            choices = clip("; ".join(workload.name for workload in bundle.workloads), 600)
            raise _usage(f"There is no case {clip(wanted, 80)!r}. The cases are: {choices}")
    chosen = [w for w in bundle.workloads if not cases or any(_goes_by(w, c) for c in cases)]
    check_runnable(narrowed := bundle.model_copy(update={"workloads": chosen}))
    return Entry(bundle.solution.name, narrowed, None, None, chosen[-1] is bundle.workloads[-1])


def _goes_by(workload: Workload, wanted: str) -> bool:
    """By its name, its id, or some of its sizes."""
    parts = {f"{name}={value}".replace(" ", "") for name, value in workload.parameters.items()}
    some = set(wanted.replace(" ", "").split(","))
    return wanted in (workload.name, workload.uuid) or some <= parts


def _is_same(entry: Entry, other: Entry) -> bool:
    if entry.file and other.file:
        return entry.file.samefile(other.file)
    return entry.bundle.solution == other.bundle.solution


def _problem_of(entry: Entry) -> object:
    return entry.bundle.definition, entry.bundle.workloads


def _with_distinct_names(selection: Selection) -> Selection:
    """Two files of one name, as in two checkouts, go by their paths."""
    entries, baseline = selection.entries, selection.baseline
    counts = Counter(entry.name for entry in entries)
    if baseline and any(_is_same(entry, baseline) for entry in selection.solutions):
        return Selection(selection.solutions, replace(baseline, name=f"{baseline.name} (baseline)"))
    named = [replace(e, name=e.argument or e.name) if counts[e.name] > 1 else e for e in entries]
    return Selection(named[: len(selection.solutions)], named[-1] if baseline else None)


def _usage(cause: str) -> UsageError:
    return UsageError("BAD_BENCH", f"{cause}.")
