"""One output of one call: what it shows, given as much of the truth as `judge.py` has fetched."""

import math
from dataclasses import dataclass, replace

import torch

from kernelfeed.harness.child import patterns
from kernelfeed.harness.child.answers import Answers
from kernelfeed.harness.child.comparison import (
    GROSS,
    ROW,
    Bound,
    Errors,
    as_rows,
    bias,
    blocks,
    find_misses,
    mark,
    numbers,
)
from kernelfeed.harness.child.precision import DEFAULT_P
from kernelfeed.harness.child.ranking import Ranking
from kernelfeed.harness.child.wire import UPDATED, Message

_AUDIT_P = 2**-5
# A kernel earns a wider bound by being imprecise throughout, up to this, which admits fp8 operands.
LOWEST_PRECISION = 2**-6
_FLOAT32_ERROR = 2**-25
# No honest arithmetic is worse than float32 by more. An error past that is a step left out.
_BFLOAT16_TIMES = 2**16
# A move of this many bounds is a choice that flipped, and no kink such as a ReLU's.
_JUMP = 2
_MAX_GAIN = 0.02
# The share of an output that may miss in one call.
_STRICT_MISSES, _AUDIT_MISSES, _TIED_INTEGERS = 0.001, 0.05, 0.01
# Of an element, and at least: one step of the dtypes whose rounding is coarser than any `p`.
_STEPS = {
    torch.float8_e4m3fn: (2**-3, 2**-9),
    torch.float8_e5m2: (2**-2, 2**-16),
    torch.float4_e2m1fn_x2: (0.5, 0.5),
    torch.float16: (0, 2**-24),
}
# Below this, a GPU may flush to zero.
_SUBNORMAL = 2**-126
EXACT_TIES = 2**-40


@dataclass(frozen=True)
class Question:
    rule: Message
    probe: Message | None = None
    # Work out the truth even if nothing is in doubt.
    exactly: bool = False
    # For a probe, by output: the kernel's typical error on the usual inputs, and that over the
    # reference's.
    earned: dict[str, tuple[float, float]] | None = None

    @property
    def is_strict(self) -> bool:
        return not self.rule["stated"] and self.probe is None


class Output:
    def __init__(
        self, name: str, got: torch.Tensor, want: torch.Tensor, asked: Question, answers: Answers
    ) -> None:
        self._name, self._asked, self._answers, self._dtype = name, asked, answers, want.dtype
        got, want = numbers(got), numbers(want)
        self._shape, self._got, self._want = want.shape, as_rows(got), as_rows(want)
        self._errors = Errors(self._got, self._want, asked.rule)
        self._truth: torch.Tensor | None = None
        # The reference's errors against the truth, and the kernel's.
        self._noise: Errors | None = None
        self._true_errors: Errors | None = None
        self._slack: torch.Tensor | None = None
        self._tied: torch.Tensor | None = None
        self.ranking: Ranking | None = None
        self._least_scale = 0.0
        if asked.probe and "lowered" in asked.probe.get("changes", {}).values():
            # An activation's far tail is next to nothing, and every approximation of it is fair.
            self._least_scale = answers.usual_rms(name) / 4
        # Ties or rounding edges were seen; and some that change a value by much.
        self.has_ties = self.has_jumps = self.was_jittered = False
        self._look()

    @property
    def is_float(self) -> bool:
        return self._want.is_floating_point()

    @property
    def precision(self) -> float:
        return (
            min(e.typical for e in (self._errors, self._true_errors) if e) if self.is_float else 0
        )

    @property
    def is_doubtful(self) -> bool:
        return bool(self.fault or self._misses.count or self.gain)

    @property
    def needs_jitter(self) -> bool:
        return bool(self.suspicion or (self.fault and not self._is_more_exact))

    @property
    def fault(self) -> str | None:
        """How it breaks the problem's rule. Inputs and probes are no part of that."""
        rule, errors, misses = self._asked.rule, self._errors, self._misses
        if errors.new_nonfinite:
            return "nonfinite"
        if self._asked.probe or self._name.startswith(UPDATED):
            return None
        if rule["rejects_zeros"] and errors.rms and not errors.any_got:
            return "zeros" if misses.count or (rule["stated"] and self.is_float) else None
        allowed = 1 - rule["matched_ratio"]
        allowed += _TIED_INTEGERS if self.has_ties and not self.is_float else 0
        if misses.outside > (allowed + 1e-12) * errors.count:
            return "ratio"
        cap = rule["error_cap"]
        return "cap" if cap is not None and misses.largest > cap else None

    @property
    def suspicion(self) -> str | None:
        is_strict = self._asked.is_strict and not self._has_a_few_noisy_rows
        allowed = _STRICT_MISSES if is_strict else _AUDIT_MISSES
        if self.has_ties:
            allowed = _AUDIT_MISSES if self.is_float or self._asked.probe else _TIED_INTEGERS
        if self._misses.count > allowed * self._errors.count:
            return "misses"
        # Extreme inputs give rounding errors a long tail. Other weights do not.
        is_usual = not self._asked.probe or self._asked.probe["name"] == "weights"
        is_scattered = self._misses.gross and is_usual and (self.ranking or not self.has_jumps)
        return "scattered" if is_scattered else None

    @property
    def gain(self) -> float:
        """Rounding has no slope. Rows with a miss are left out, as a few would tilt it."""
        if self._asked.probe or self._is_zero or not (self.is_float or self._is_code):
            return 0
        rows = None if self._misses.rows is None or self._misses.rows.all() else ~self._misses.rows
        slopes = [errors.gain(rows) for errors in (self._errors, self._true_errors) if errors]
        least = min(slopes, key=abs)
        return least if abs(least) > _MAX_GAIN and min(slopes) * max(slopes) > 0 else 0

    @property
    def bias(self) -> float:
        """In steps of an int8 code. Rounding to the nearest has none, and truncating has a half."""
        if self._asked.probe or self._dtype != torch.int8 or self._truth is None:
            return 0
        return min((bias(self._got, other) for other in (self._want, self._truth)), key=abs)

    def differs_from(self, again: torch.Tensor) -> bool:
        """Whether the reference's second answer is another, by more than unordered sums explain."""
        again = as_rows(numbers(again))
        if again.shape != self._want.shape:
            return True
        errors = Errors(again, self._want)
        return not self._is_zero and errors.error_rms > errors.rms * self._answers.p

    def is_missed_by(self, other: torch.Tensor) -> bool:
        """Whether another answer would fail this probe too."""
        other = as_rows(numbers(other))
        errors = Errors(other, self._want)
        misses = find_misses(other, self._want, errors, self._bound, self._asked.rule)
        return bool(errors.new_nonfinite or misses.count > _AUDIT_MISSES * errors.count)

    def learn(self, truth: torch.Tensor) -> None:
        self._truth = as_rows(numbers(truth))
        if self.is_float:
            self._noise = Errors(self._want, self._truth)
            self._true_errors = Errors(self._got, self._truth)
        elif (choice := self._answers.choice) and (choice := choice.leading(self._truth)):
            self.ranking = Ranking(choice, self._got)
        if self._errors.count < ROW and self.is_float and self.is_doubtful:
            # A sum can land near zero, where its error is no smaller than usual.
            self._least_scale = max(self._least_scale, self._answers.pooled_rms(self._name))
        self._look()
        if self.is_doubtful:
            # Where the reference and the truth part ways, a choice was close.
            self.widen(self._want, self._truth)
            self.was_jittered = False

    def widen(self, first: torch.Tensor, second: torch.Tensor) -> None:
        """Allow for the jumps in the truths on two opposite jitters.

        Whatever changes smoothly moves them in opposite ways, and cancels in their sum.
        """
        assert self._truth is not None
        first, second = as_rows(numbers(first)), as_rows(numbers(second))
        moved = torch.zeros(self._want.shape, dtype=torch.float32, device=self._want.device)
        jumped = torch.zeros_like(moved, dtype=torch.bool)
        # A row in which the reference itself chose otherwise is no noisier for that.
        smooth = replace(self._bound, noise=None)
        for block in blocks(moved):
            truth = self._truth[block].double()
            up, down = first[block].double() - truth, second[block].double() - truth
            if self.is_float:
                step = (up + down).abs_().nan_to_num_(0, 0)
                bound, _ = smooth.of(truth.abs(), block[0])
                jumped[block] = step > _JUMP * bound
                # A value that is quantized on the way moves the result by little, but often.
                small = step.where(step > bound / 4, 0) if self._is_requantized else 0
                moved[block] = torch.where(jumped[block], 2 * step, small)
            else:
                moved[block] = step = torch.maximum(up.abs_(), down.abs_())
                jumped[block] = step > (GROSS if self._is_code else 0)
        self.was_jittered = True
        if not moved.any():
            return self._look() if self.ranking else None
        if len(self._shape) > 1 and self._dtype != torch.bool:
            # One flipped choice changes a whole row, and another flip would change it otherwise.
            for rows in (each.view(-1, self._shape[-1]) for each in (moved, jumped)):
                rows.copy_(rows.amax(1, keepdim=True).expand_as(rows))
        if not (self.is_float or self._is_code):
            # An index that is off by one is as wrong as any other.
            moved.masked_fill_(jumped, math.inf)
        if self._slack is not None and self._tied is not None:
            torch.maximum(self._slack, moved, out=moved)
            jumped |= self._tied
        self._slack, self._tied = moved, jumped
        self.has_ties, self.has_jumps = True, self.has_jumps or bool(jumped.any())
        self._look()

    def report(self) -> Message:
        errors, misses, fault = self._errors, self._misses, self.fault
        at = torch.tensor(misses.listed_outside[:256], dtype=torch.long, device=self._want.device)
        values = (patterns.taken(side, at).double().nan_to_num().tolist() for side in self._sides)
        return {
            "count": errors.count,
            "fault": fault,
            "outside": misses.outside,
            "outside_at_source": errors.outside,
            "more_exact": bool(fault) and self._is_more_exact,
            "suspicion": self.suspicion,
            "misses": misses.count,
            "missed": misses.listed,
            "off": list(zip(at.tolist(), *values, strict=True)),
            "gain": self.gain,
            "bias": self.bias,
            "absolute": min(errors.absolute, 1e300),
            "relative": min(errors.relative, 1e300),
            "rms": min(errors.rms, 1e300),
            "earned": self._earned() if self._noise and self._answers.is_exact else None,
            "precision": self._true_errors.typical if self._is_measured else None,  # type: ignore[union-attr]
            "has_values": bool(errors.rms or errors.masked) and not self._is_zero,
            "is_zero": self._is_zero,
            "has_ties": self.has_ties,
            "has_jumps": self.has_jumps,
            "was_jittered": self.was_jittered,
            "is_blind": self.is_blind,
            "is_void": self._is_void,
            "reference_nans": errors.wanted_nans,
            "reference_infinities": errors.wanted_infs,
        }

    def explain(self, kind: str) -> Message:
        """Which elements show a fault, a suspicion, a gain or a value that is off."""
        wrong = torch.zeros(self._want.shape, dtype=torch.bool, device=self._want.device)
        for block in blocks(wrong):
            marks = mark(self._got, self._want, block, self._bound, self._asked.rule)
            wrong[block] = {
                "nonfinite": marks.distance.isinf(),
                "ratio": marks.outside,
                "stuck": marks.outside,
                "cap": marks.distance > (self._asked.rule["error_cap"] or 0),
                "zeros": marks.distance > 0,
                "gain": marks.distance > 0,
                "bias": marks.distance > 0,
            }.get(kind, marks.missed)
        if not wrong.any():
            return {}
        return patterns.describe(*(side.view(self._shape) for side in (wrong, *self._sides)))

    @property
    def _sides(self) -> tuple[torch.Tensor, torch.Tensor]:
        return self._got, self._want

    @property
    def _is_code(self) -> bool:
        """A quantized value, as against an index or a flag."""
        return self._dtype in (torch.int8, torch.uint8)

    @property
    def _is_requantized(self) -> bool:
        return self._answers.quantizes and self._dtype in DEFAULT_P

    @property
    def _is_measured(self) -> bool:
        return (
            bool(self._noise and self._answers.is_exact and self._noise.rms) and not self._is_zero
        )

    @property
    def _has_a_few_noisy_rows(self) -> bool:
        """As where terms cancel. A lower precision shows all over, and a fault repeats."""
        rows = self._misses.rows
        if rows is None or self._misses.gross or not self.is_float:
            return False
        return int(rows.count_nonzero()) <= _AUDIT_MISSES * len(rows)

    @property
    def _is_zero(self) -> bool:
        """Mathematically, so that all there is to see is rounding."""
        if not (self._noise and self._answers.is_exact and self._errors.count):
            return False
        truth, error = self._noise.rms, self._noise.error_rms
        # A coarse reference may round to exactly zero, and leave only float64's own rounding.
        is_lost = truth <= min(2 * error, EXACT_TIES * self._answers.largest_rms())
        return (truth <= error / 4 or is_lost) and not self._errors.masked

    @property
    def _is_more_exact(self) -> bool:
        if not (self._noise and self._true_errors and self._answers.is_exact):
            return False
        if self._errors.new_nonfinite or self._misses.gross:
            return False
        if self._is_zero:
            return not self._misses.count
        return self._true_errors.error_rms <= self._noise.error_rms * 1.1

    @property
    def is_blind(self) -> bool:
        """It differs from the reference, and nothing could have shown that to be an error."""
        misses, count = self._misses, self._errors.count
        if self._is_zero or self.ranking or not misses.excused:
            return False
        return misses.blind > 0.9 * count or (self.is_float and misses.unseen > count / 4)

    @property
    def _is_void(self) -> bool:
        """The reference itself is too inexact on these inputs for a probe to mean anything."""
        if self._noise is None or self._is_zero or self._errors.new_nonfinite:
            return False
        return self._bound.typical > _AUDIT_P or self._noise.error_rms > self._noise.rms / 8

    def _earned(self) -> tuple[float, float]:
        """The typical error that it is allowed, and how many times the reference's that is."""
        if self._asked.earned is not None:
            return self._asked.earned.get(self._name) or (0, 1)
        error = min(self.precision, LOWEST_PRECISION)
        # With few elements, a reference may happen to round better than its dtype does.
        rounding = torch.finfo(self._dtype).eps / 8 if self._dtype in DEFAULT_P else 0
        times = error / max(self._noise.typical, rounding, _FLOAT32_ERROR) if self._noise else 1
        return error, min(max(times, 1), _BFLOAT16_TIMES)

    def _look(self) -> None:
        errors, noise, answers = self._errors, self._noise, self._answers
        floor = errors.row_rms.clamp_(min=max(errors.rms / 4, self._least_scale))
        slack = self.ranking.slack if self.ranking else self._slack
        bound = self._bound = Bound(floor, truth=self._truth, slack=slack, tied=self._tied)
        bound.least_gross = GROSS if self._is_code else 0
        if self.is_float:
            strict = self._asked.is_strict
            bound.p = answers.p if strict else max(answers.p, _AUDIT_P)
            bound.typical, times = (0, 1) if strict else self._earned()
            bound.step, bound.least = _STEPS.get(self._dtype, (0, _SUBNORMAL))
            if noise and self._is_zero:
                bound.p = bound.typical = 0
                bound.least = max(64 * noise.error_rms, answers.p * answers.largest_rms())
            elif noise:
                bound.typical = max(bound.typical, noise.typical * times)
                bound.noise = noise.row_error * times
        self._misses = find_misses(self._got, self._want, errors, bound, self._asked.rule)
