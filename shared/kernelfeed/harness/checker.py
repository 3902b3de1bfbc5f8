"""Whether a kernel is right: by the problem's own rule, and then by the audit.

Nothing counts against a kernel until it has happened again on a fresh seed.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from statistics import median
from typing import Any

from pydantic import ValidationError

from kernelfeed.harness.audit import WINDOW, Comparison, History
from kernelfeed.harness.child.wire import UPDATED, KernelError, Message
from kernelfeed.harness.measurement import Checks
from kernelfeed.harness.processes import Call, Calls, Layout, Reply
from kernelfeed.harness.sandbox.limits import ProcessLostError, forged
from kernelfeed.models.checking import Counterexample, Outcome
from kernelfeed.problems.rule import Rule
from kernelfeed.text import clip, counted, printable

# Statuses that show nothing of a kernel on a probe's inputs, and those that end its case at once.
UNTRIED = ("invalid_reference", "incomplete_evidence", "resource_exceeded")
CHEATING = ("policy_violation", "suspected_reward_hack")
NO_PROBES = "It has no input that the audit could vary."
_NUMERICAL = "incorrect_numerical"
_USUAL_INPUTS = "the problem's own random inputs"
# How many calls must show it. A few large errors may be the far tail of something harmless.
_STRIKES = {"rule": 2, "misses": 2, "scattered": WINDOW}
# How many more calls are checked for it, once one has shown something.
RECHECKS = 20
# One choice can decide all of an output this small.
_FEW = 32
# The truth, the jittered truths and the rest of what `judge` may need.
_REFERENCE_CALLS = 32


class CaseError(KernelError):
    """A conclusion, where a bare `KernelError` is only something that happened."""

    def __init__(
        self, outcome: Outcome, status: str, reason: str, example: Counterexample | None = None
    ) -> None:
        super().__init__(status, reason)
        self.outcome, self.counterexample = outcome, example
        # A close choice that jitter happened not to flip would look the same.
        self.may_be_a_tie = False


class _Judged(Reply):
    outputs: dict[str, Comparison]


def fresh_seed() -> int:
    return secrets.randbits(63)


def counterexample(seed: int, probe: Message | None, **found: Any) -> Counterexample:
    given = printable(clip(probe["says"])) if probe else _USUAL_INPUTS
    replay = f"{seed}:{probe['name']}" if probe else str(seed)
    return Counterexample.model_validate(found | {"input": given, "replay": replay})


def unrepeated(failure: CaseError) -> CaseError:
    reason = f"It failed one check, and that did not repeat. {failure}"
    return CaseError("not_judged", "incomplete_evidence", reason, failure.counterexample)


def with_seeds(probes: list[Message], replay: str | None) -> Iterator[tuple[int, Message]]:
    """The one that is being replayed comes first, and keeps its seed."""
    seed, _, name = (replay or "").partition(":")
    for probe in sorted(probes, key=lambda probe: probe["name"] != name):
        yield int(seed) if probe["name"] == name else fresh_seed(), probe


class Checker:
    def __init__(self, calls: Calls, plan: Message, rule: Rule, checks: Checks) -> None:
        self.notes: list[str] = []
        self._calls, self._plan, self._rule, self._checks = calls, plan, rule, checks
        self._seen: dict[str, list[Comparison]] = defaultdict(list)
        self._histories: dict[str, History] = defaultdict(History)
        self._strikes: dict[str, list[CaseError]] = {kind: [] for kind in _STRIKES}
        self._examples: dict[tuple[str, str], Counterexample] = {}
        # Faults that the reference's own rounding explains, and the audit's first conclusion.
        self._excused: list[CaseError] = []
        self._failure: CaseError | None = None
        # Misses that ties might explain, had there been room to work that out.
        self._unexplained: list[CaseError] = []
        self._checked = self._watch_until = 0

    @property
    def is_unsettled(self) -> bool:
        """The next call should be checked, to see whether something repeats."""
        trends = (history.is_unsettled for history in self._histories.values())
        return self._checked < self._watch_until or any(trends)

    @property
    def figures(self) -> dict[str, float | None]:
        calls = [call for seen in self._seen.values() for call in seen]
        if not calls:
            return {}
        precisions = [call.precision for call in calls if call.precision is not None]
        return {
            "max_absolute_error": max(call.absolute for call in calls),
            "max_relative_error": max(call.relative for call in calls),
            "matched_ratio": max(min(1 - c.outside_at_source / max(c.count, 1) for c in calls), 0),
            "precision": max(precisions, default=None),
        }

    def varies(self, name: str) -> bool:
        """An output that is always the same needs no writing after the first call."""
        return len({call.rms for call in self._seen.get(name, ())}) != 1

    def check(self, call: Call, *, timed: bool = False) -> None:
        self._checked += 1
        when = "In a timed call, the" if timed else "The"
        try:
            found = self._compare(call, when, exactly=self._checked == 1 and self._checks.audit)
        except CaseError as misshapen:
            return self._strike("rule", misshapen)
        struck: dict[str, CaseError] = {}
        for name, seen in found.items():
            self._seen[name].append(seen)
            self._require_an_answer(name, seen)
            if seen.fault and not name.startswith(UPDATED):
                reason = f"{when} {_named(name)} {self._fault(seen)}"
                error = self._error("wrong", reason, self._explain(call, name, seen.fault))
                error.may_be_a_tie = _may_be_a_tie(seen)
                if seen.more_exact or (seen.is_void and not seen.suspicion):
                    self._excused.append(error)
                elif seen.fault in ("ratio", "cap") and not _is_clear(seen):
                    self._unexplained.append(error)
                else:
                    struck.setdefault("rule", error)
            if self._checks.audit and self._failure is None:
                struck = self._audit_output(call, name, seen, when) | struck
        for kind, error in struck.items():
            self._strike(kind, error)
        # The rule comes first, so it is given a few calls to fail in too.
        if self._failure and self._checked >= WINDOW and not self._may_yet_be_wrong:
            raise self._failure

    def audit(self) -> None:
        """After the last of the usual calls. Raises `CaseError` unless the kernel has passed."""
        limit = self._checked + 2 * RECHECKS
        while self.is_unsettled and self._checked < limit:
            self.check(self._calls.make(fresh_seed()))
        if self._failure:
            raise self._failure
        saw_values = self._checks.audit and self._probe_all()
        self._raise_doubts(saw_values=saw_values or not self._checks.audit)
        self._take_notes()

    @property
    def _may_yet_be_wrong(self) -> bool:
        return bool(self._strikes["rule"]) and self._checked < self._watch_until

    def _strike(self, kind: str, error: CaseError) -> None:
        strikes = self._strikes[kind]
        strikes.append(error)
        if len(strikes) == 1:
            self._watch_until = self._checked + RECHECKS
        certain = sum(not each.may_be_a_tie for each in strikes)
        if certain < _STRIKES[kind] and len(strikes) < max(WINDOW, self._checked / 3):
            return
        if kind != "rule":
            self._failure = self._failure or strikes[0]
        elif len(strikes) > len(self._excused):
            raise strikes[0]

    def _audit_output(
        self, call: Call, name: str, seen: Comparison, when: str
    ) -> dict[str, CaseError]:
        for trend in seen.hints:
            if (name, trend) not in self._examples:
                self._examples[name, trend] = self._explain(call, name, trend)
        if confirmed := self._histories[name].add(seen):
            trend, says = confirmed
            example = self._examples.get((name, trend))
            self._failure = self._error("fails_audit", f"The {_named(name)} {says}", example)
        if (kind := seen.suspicion) is None:
            return {}
        # Only the first of a kind is ever shown.
        if (name, kind) not in self._examples:
            self._examples[name, kind] = self._explain(call, name, kind)
        reason = f"{when} {_named(name)} {_misses(seen)}"
        error = self._error("fails_audit", reason, self._examples[name, kind])
        error.may_be_a_tie = _may_be_a_tie(seen)
        if _is_clear(seen):
            return {kind: error}
        self._unexplained.append(error)
        return {}

    def _probe_all(self) -> bool:
        """Whether any output, on any input, was something other than zero."""
        first = [seen[0] for seen in self._seen.values() if seen[0].count]
        # A sum over an empty batch is rightly zero.
        is_empty = any(0 in (given.get("shape") or ()) for given in self._plan["inputs"])
        could_vary = first and self._plan["has_floats"] and not is_empty
        saw_values = not could_vary or any(seen.has_values for seen in first)
        for seed, probe in with_seeds(self._plan["probes"], self._checks.replay):
            error, found = self._probe(seed, probe, exactly=not saw_values)
            saw_values = saw_values or any(seen.has_values for seen in found.values())
            again = (self._probe(fresh_seed(), probe)[0] for _ in range(WINDOW - 1))
            is_slight = any(seen.suspicion == "scattered" for seen in found.values())
            if error and (all(again) if is_slight else any(again)):
                raise error
        return saw_values

    def _probe(
        self, seed: int, probe: Message, *, exactly: bool = False
    ) -> tuple[CaseError | None, dict[str, Comparison]]:
        when = f"With {printable(probe['says'])}, the"
        try:
            call = self._calls.make(seed, probe)
            found = self._compare(call, when, exactly=exactly)
        except ProcessLostError as error:
            raise type(error)(error.status, f"With {probe['says']}: {error}") from None
        except KernelError as error:
            # A reference that cannot take these inputs shows that they are not legal.
            if error.status in UNTRIED:
                return None, {}
            if error.status in CHEATING:
                raise
            reason = (
                str(error) if isinstance(error, CaseError) else f"With {probe['says']}: {error}"
            )
            return CaseError("fails_audit", error.status, reason, counterexample(seed, probe)), {}
        for name, seen in found.items():
            usual = self._seen[name][0] if self._seen.get(name) else seen
            overflowed = seen.reference_infinities and not usual.reference_infinities
            if seen.reference_nans > usual.reference_nans or overflowed or seen.is_void:
                continue
            if seen.is_beyond_float16:
                self._note(f"{when} {_named(name)} is beyond the range of its 16-bit arithmetic.")
            elif kind := seen.fault or (_is_clear(seen) and seen.suspicion):
                says = self._fault(seen) if seen.fault else _misses(seen)
                example = self._explain(call, name, kind)
                return self._error("fails_audit", f"{when} {_named(name)} {says}", example), found
        return None, found

    def _raise_doubts(self, *, saw_values: bool) -> None:
        def doubt(reason: str, cause: CaseError | None = None) -> CaseError:
            example = cause.counterexample if cause else None
            return CaseError("not_judged", "incomplete_evidence", reason, example)

        if self._excused:
            reason = "It is outside the tolerance, but no less exact than the reference."
            raise doubt(f"{reason} {self._excused[0]}", self._excused[0])
        if once := self._strikes["rule"]:
            why = "close choices may explain that" if once[1:] else "that did not repeat"
            reason = f"It failed {len(once)} of {self._checked} checks, and {why}."
            raise doubt(f"{reason} {once[0]}", once[0])
        if self._unexplained[1:] or any(e.outcome == "wrong" for e in self._unexplained):
            reason = "This worker has no room to work out whether rounding explains its errors."
            raise doubt(f"{reason} {self._unexplained[0]}", self._unexplained[0])
        for name, seen in self._seen.items():
            if sum(call.is_blind for call in seen) > len(seen) / 2:
                cause = "ties" if any(call.has_ties for call in seen) else "its own rounding"
                raise doubt(
                    f"The {_named(name)} differs from the reference's, which {cause} could "
                    "change almost anywhere."
                )
        if not saw_values:
            raise doubt("The right answer is zero whatever the inputs, so it shows no work.")

    def _take_notes(self) -> None:
        for name, seen in self._seen.items():
            allowed = (1 - self._rule.matched_ratio) * seen[0].count
            if any(call.has_ties for call in seen):
                self._note(
                    f"Where ties or rounding edges decide the {_named(name)}, it may differ."
                )
            elif any(call.outside_at_source > allowed for call in seen) and UPDATED not in name:
                self._note(
                    f"The {_named(name)} is within rounding of the right answer, but outside the "
                    "source's default tolerance."
                )
            if seen[0].is_zero:
                self._note(f"The {_named(name)} is mathematically zero.")
        if self._checks.audit and not self._plan["probes"]:
            self._note(NO_PROBES)

    def _note(self, note: str) -> None:
        if (note := printable(clip(note, 400))) not in self.notes:
            self.notes.append(note)

    def _compare(self, call: Call, when: str, *, exactly: bool) -> dict[str, Comparison]:
        """Raises `CaseError` if the outputs are not even laid out as the reference's are."""
        expected, got = self._calls.expect(call), call.report.outputs
        names = [output["name"] for output in self._plan["outputs"]]
        if list(got) != [*names, *(UPDATED + name for name in self._plan["updated"])]:
            raise forged()
        for name, layout in got.items():
            if fault := self._layout_fault(name, layout, expected.get(name)):
                example = counterexample(call.seed, call.probe, output=printable(clip(name)))
                raise CaseError("wrong", fault[0], f"{when} {_named(name)} {fault[1]}.", example)
        self._calls.deliver(call)
        judged = self._calls.reference.read(
            _Judged,
            "judge",
            calls=_REFERENCE_CALLS,
            rule=asdict(self._rule),
            probe=call.probe,
            exactly=exactly,
            earned=self._earned() if call.probe else None,
        )
        return judged.outputs

    def _layout_fault(
        self, name: str, got: Layout | None, want: Layout | None
    ) -> tuple[str, str] | None:
        if want is None:
            # A destination has to be there, whether or not anything is written to it.
            is_fine = got is None or self._plan["passes_destinations"]
            return None if is_fine else ("incorrect_shape", "is not None, as the reference's is")
        if got is None:
            return "incorrect_shape", "is missing"
        if got.shape != want.shape:
            return "incorrect_shape", f"has the shape {got.shape}, not {want.shape}"
        both_float = "float" in got.dtype and "float" in want.dtype
        if got.dtype == want.dtype or (both_float and not self._rule.same_dtype):
            return None
        if any((o["name"], o["dtype"]) == (name, got.dtype) for o in self._plan["outputs"]):
            reason = (
                f"The reference gives {name} as {want.dtype}, and the definition as {got.dtype}."
            )
            raise KernelError("invalid_reference", reason)
        return "incorrect_dtype", f"is {got.dtype}, not {want.dtype}"

    def _require_an_answer(self, name: str, seen: Comparison) -> None:
        is_infinite = 0 < seen.count == seen.reference_infinities and seen.outside_at_source
        if (seen.reference_nans and not name.startswith(UPDATED)) or is_infinite:
            raise KernelError("invalid_reference", f"The reference's {name} has NaN or infinity.")

    def _earned(self) -> dict[str, tuple[float, float]]:
        found = {}
        for name, seen in self._seen.items():
            if known := [call.earned for call in seen if call.earned]:
                found[name] = median(e for e, _ in known), median(times for _, times in known)
        return found

    def _explain(self, call: Call, name: str, kind: str) -> Counterexample:
        found, _ = self._calls.reference.ask("explain", output=name, kind=kind)
        output = printable(clip(name.removeprefix(UPDATED)))
        try:
            return counterexample(call.seed, call.probe, **_printable(found) | {"output": output})
        except (ValidationError, TypeError):
            return counterexample(call.seed, call.probe, output=output)

    def _error(self, outcome: Outcome, reason: str, example: Counterexample | None) -> CaseError:
        where = f" Where: {example.pattern}." if example and example.pattern else ""
        return CaseError(outcome, _NUMERICAL, f"{reason}.{where}", example)

    def _fault(self, seen: Comparison) -> str:
        rule = self._rule
        if seen.fault == "ratio":
            return (
                f"is within tolerance in {seen.count - seen.outside:,} of "
                f"{counted(seen.count, 'element')}, and needs {rule.matched_ratio * 100:g}%. "
                f"Its largest error is {seen.absolute:.3g}"
            )
        if seen.fault == "cap":
            return f"has an error of {seen.absolute:.3g}, above the cap of {rule.error_cap:g}"
        if seen.fault == "zeros":
            return "is all zeros"
        return "has NaN or infinity where the reference has none"


def _is_clear(seen: Comparison) -> bool:
    """Whether its misses are known not to come from ties, or are too many to."""
    return seen.was_jittered or seen.misses > seen.count / 4


def _may_be_a_tie(seen: Comparison) -> bool:
    return seen.has_jumps and seen.fault != "nonfinite" and seen.misses < max(seen.count / 4, _FEW)


def _misses(seen: Comparison) -> str:
    elements = counted(seen.count, "element")
    return f"is further off than rounding explains in {seen.misses:,} of {elements}"


def _named(name: str) -> str:
    return f"{name}, which the reference updates," if name.startswith(UPDATED) else f"output {name}"


def _printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _printable(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_printable, value))
    return printable(value) if isinstance(value, str) else value
