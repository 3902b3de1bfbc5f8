"""Whether a kernel is right, by the checker that its problem brings, as GPU MODE's do.

The rule is that checker, on the case and on the problem's tests. The audit gives it the case's
sizes with the tests' other arguments.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from kernelfeed.harness.checker import (
    CHEATING,
    NO_PROBES,
    RECHECKS,
    UNTRIED,
    CaseError,
    Checker,
    counterexample,
    fresh_seed,
    unrepeated,
    with_seeds,
)
from kernelfeed.harness.child.wire import GENERATOR_SEEDS, KernelError, Message
from kernelfeed.harness.measurement import QUOTING, Checks
from kernelfeed.harness.processes import Call, Calls, Reply, SolutionProcess
from kernelfeed.harness.sandbox.limits import ProcessLostError
from kernelfeed.models.checking import Outcome
from kernelfeed.problems.definition import Definition, case_name
from kernelfeed.problems.rule import Rule
from kernelfeed.text import clip, printable

# How many more seeds a test is given after a failure, to see whether it repeats.
_RETRIES = 8
# The checker runs the reference, and once more to see whether that would have passed.
_REFERENCE_CALLS = 4
# Its checker has applied the rule, so the comparison is only there to audit.
_ANYTHING = Rule(atol=1e30, rtol=0, matched_ratio=0, same_dtype=False)
_COMPARES = re.compile(r"^check_implementation\s*=\s*make_match_reference\(\s*ref_kernel\b", re.M)
# A kernel's tests are the same for all of its cases, so they are run once.
_TESTED: WeakKeyDictionary[SolutionProcess, CaseError | None] = WeakKeyDictionary()


class _Answer(Reply):
    passed: bool
    message: str
    is_void: bool = False


class TaskChecker:
    def __init__(self, calls: Calls, plan: Message, definition: Definition, checks: Checks) -> None:
        self.notes: list[str] = []
        self._calls, self._plan, self._checks = calls, plan, checks
        self._failures: list[CaseError] = []
        self._checked = self._judged = self._watch_until = 0
        # Where there is one right answer, a loose tolerance cannot hide what the usual audit sees.
        is_unique = checks.audit and _COMPARES.search(definition.reference or "")
        self._compared: Message = {"probes": []}
        self._comparison = Checker(calls, self._compared, _ANYTHING, checks) if is_unique else None

    @property
    def is_unsettled(self) -> bool:
        comparing = self._comparison is not None and self._comparison.is_unsettled
        return self._checked < self._watch_until or comparing

    @property
    def figures(self) -> dict[str, float | None]:
        figures = self._comparison.figures if self._comparison else {}
        return {name: figure for name, figure in figures.items() if name != "matched_ratio"}

    def varies(self, name: str) -> bool:
        return self._comparison is None or self._comparison.varies(name)

    def check(self, call: Call, *, timed: bool = False) -> None:
        self._checked += 1
        answer = self._ask(call)
        self._judged += not answer.is_void
        if answer.passed:
            self._compare(call, timed=timed)
        elif not answer.is_void:
            outcome: Outcome = "wrong" if self._plan["is_in_the_rule"] else "fails_audit"
            self._failures.append(self._error(outcome, call, answer, self._plan["parameters"]))
            self._watch_until = self._checked + RECHECKS
            if self._failures[1:]:
                raise self._failures[0]

    def audit(self) -> None:
        while self._checked < self._watch_until:
            self.check(self._calls.make(fresh_seed()))
        self._run_tests()
        if self._failures:
            raise unrepeated(self._failures[0])
        if self._judged <= self._checked / 2:
            raise KernelError("invalid_reference", "The problem's checker rejects its reference.")
        if self._comparison:
            with _as_the_audit():
                self._comparison.audit()
            # It is given no probes, since they are run here.
            self.notes += [note for note in self._comparison.notes if note != NO_PROBES]
        elif self._plan["accepts_zeros"]:
            reason = "The problem's checker accepts an output of zeros, so it shows no work."
            raise CaseError("not_judged", "incomplete_evidence", reason)
        if self._checks.audit:
            self._run_probes()

    def _compare(self, call: Call, *, timed: bool) -> None:
        """A checker may accept outputs that are laid out unlike the reference's."""
        theirs = [
            (o["name"], o["shape"], "float" in o["dtype"] or o["dtype"])
            for o in self._plan["outputs"]
        ]
        layouts = call.report.outputs.items()
        if [(n, o.shape, "float" in o.dtype or o.dtype) for n, o in layouts if o] != theirs:
            self._comparison = None
        if self._comparison:
            self._compared |= self._plan | {"probes": []}
            with _as_the_audit():
                self._comparison.check(call, timed=timed)

    def _run_tests(self) -> None:
        kernel = self._calls.kernel
        if kernel not in _TESTED:
            tests = enumerate(self._plan["tests"], 1)
            probes = [{"name": f"test-{number}", "arguments": test} for number, test in tests]
            _TESTED[kernel] = self._first_failure(probes, "wrong")
        if failure := _TESTED[kernel]:
            raise failure

    def _run_probes(self) -> None:
        if failure := self._first_failure(self._plan["probes"], "fails_audit"):
            raise failure
        if not self._plan["probes"]:
            self.notes.append(
                "Its tests have no other arguments for the audit to try at this size."
            )

    def _first_failure(self, probes: list[Message], outcome: Outcome) -> CaseError | None:
        """One that repeats comes before one that does not."""
        doubt = None
        for seed, probe in with_seeds(probes, self._checks.replay):
            failure = self._try(seed, probe, outcome)
            if failure and any(self._try(fresh_seed(), probe, outcome) for _ in range(_RETRIES)):
                return failure
            doubt = doubt or (failure and unrepeated(failure))
        return doubt

    def _try(self, seed: int, probe: Message, outcome: Outcome) -> CaseError | None:
        given = _described(probe["arguments"], seed)
        try:
            call = self._calls.make(seed, probe)
            answer = self._ask(call)
        except ProcessLostError as error:
            raise type(error)(error.status, f"With {given}: {error}") from None
        except KernelError as error:
            if error.status in CHEATING:
                raise
            if error.status in UNTRIED:
                self.notes.append(f"It could not be tried here with {given}.")
                return None
            example = counterexample(seed, probe | {"says": given})
            outcome = "error" if outcome == "wrong" else outcome
            return CaseError(outcome, error.status, f"With {given}: {error}", example)
        if answer.passed or answer.is_void:
            return None
        return self._error(outcome, call, answer, probe["arguments"])

    def _ask(self, call: Call) -> _Answer:
        size = sum(layout.size_in_bytes for layout in call.report.outputs.values() if layout)
        if size > self._plan["room"] // 2:
            raise KernelError("resource_exceeded", f"Its outputs take {size >> 20:,} MiB.")
        self._calls.deliver(call)
        return self._calls.reference.read(
            _Answer,
            "check",
            calls=_REFERENCE_CALLS,
            seed=call.seed,
            probe=call.probe,
            nesting=call.report.nesting,
        )

    def _error(self, outcome: Outcome, call: Call, answer: _Answer, given: Message) -> CaseError:
        inputs = _described(given, call.seed)
        example = counterexample(call.seed, call.probe and call.probe | {"says": inputs})
        is_test = call.probe and call.probe["name"].startswith("test")
        which = "its test" if is_test else "the inputs"
        reason = f"The problem's checker rejects its output for {which} {inputs}."
        said = f"{QUOTING}{answer.message}" if answer.message else ""
        example = example.model_copy(update={"input": inputs})
        return CaseError(outcome, "incorrect_numerical", reason + said, example)


@contextmanager
def _as_the_audit() -> Iterator[None]:
    """What the problem's checker has accepted is not `wrong`, even if it holds a NaN."""
    try:
        yield
    except CaseError as error:
        error.outcome = "fails_audit" if error.outcome == "wrong" else error.outcome
        raise


def _described(arguments: Message, seed: int) -> str:
    """As its own generator would have to be called."""
    seeded = arguments | {"seed": seed % GENERATOR_SEEDS}
    return printable(clip(case_name(seeded), 180))
