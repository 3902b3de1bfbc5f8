"""One call's outputs, compared as closely as it takes to tell an error from rounding or a tie.

A right answer costs one pass. Only a doubtful one is held against the truth, which is the reference
in float64, and then against truths on jittered inputs. The harness draws the conclusions.
"""

from collections.abc import Iterator

import torch

from kernelfeed.harness.child.answers import Answers
from kernelfeed.harness.child.output import EXACT_TIES, LOWEST_PRECISION, Output, Question
from kernelfeed.harness.child.tensors import Tensors
from kernelfeed.harness.child.wire import KernelError, Message


class Judge:
    def __init__(self, got: Tensors, want: Tensors, asked: Question, answers: Answers) -> None:
        self._asked, self._answers = asked, answers
        self.outputs = {name: Output(name, got[name], want[name], asked, answers) for name in want}

    def reports(self) -> Message:
        outputs = self.outputs.values()
        doubtful = any(output.is_doubtful for output in outputs)
        if (doubtful or self._asked.exactly) and (truth := self._answers.truth()):
            for name, output in self.outputs.items():
                output.learn(truth.pop(name))
            self._jitter()
        if not self._asked.probe and any(o.fault or o.suspicion or o.is_blind for o in outputs):
            self._refuse_a_random_reference()
        reports = {name: output.report() for name, output in self.outputs.items()}
        for name in self._beyond_float16(reports):
            reports[name]["is_beyond_float16"] = True
        return reports

    def _jitter(self) -> None:
        outputs = self.outputs.values()
        for seed, size in enumerate(self._jitter_sizes()):
            if not any(output.needs_jitter for output in outputs):
                return
            if not seed and any(output.ranking for output in outputs):
                self._answers.in_precision(None)
                self._widen_rankings(0)
            first, second = self._jittered(size, seed), self._jittered(-size, seed)
            if first is None or second is None:
                return
            for name, output in self.outputs.items():
                output.widen(first.pop(name), second.pop(name))
            jumps = any(output.has_jumps for output in outputs)
            for output in outputs:
                # A choice that shows in one output bears on the others.
                output.has_ties, output.has_jumps = output.has_ties or jumps, jumps

    def _jittered(self, size: float, seed: int) -> Tensors | None:
        found = self._answers.jittered(size, seed)
        self._widen_rankings(abs(size))
        return found

    def _widen_rankings(self, size: float) -> None:
        for output in self.outputs.values():
            if output.ranking:
                output.ranking.widen(self._answers.choice, size)

    def _jitter_sizes(self) -> Iterator[float]:
        """From the least, since each leaves less of the output to be judged."""
        outputs = self.outputs.values()
        if self._answers.is_exact and not all(output.is_float for output in outputs):
            yield EXACT_TIES
        size = self._answers.p / 4
        if self._asked.rule["stated"]:
            # A tolerance may allow a lower precision, in which nearer choices flip.
            errors = [error for error, _ in (self._asked.earned or {}).values()]
            errors = errors or [output.precision for output in outputs]
            size = max(size, min(2 * max(errors), LOWEST_PRECISION))
        yield from (size, size, 2 * size)

    def _refuse_a_random_reference(self) -> None:
        for name, again in (self._answers.again() or {}).items():
            if name in self.outputs and self.outputs[name].differs_from(again):
                reason = f"It gives another {name} each time, so no kernel could match it."
                raise KernelError("invalid_reference", reason)

    def _beyond_float16(self, reports: Message) -> list[str]:
        """Where a tolerance admits float16, what the reference could not do in it either."""
        asked = self._asked
        if not (asked.probe and asked.earned and asked.rule["stated"]):
            return []
        failed = [name for name, found in reports.items() if found["fault"] or found["suspicion"]]
        is_narrow = any(times >= 64 for _, times in asked.earned.values())
        if not (failed and is_narrow and (narrow := self._answers.in_precision(torch.float16))):
            return []
        return [name for name in failed if self.outputs[name].is_missed_by(narrow[name])]
