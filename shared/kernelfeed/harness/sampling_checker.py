"""Whether a kernel that draws tokens is right: only those allowed, as often as it should."""

import time
from typing import Annotated

from pydantic import Field

from kernelfeed.harness.checker import RECHECKS, CaseError, counterexample, fresh_seed, unrepeated
from kernelfeed.harness.child.wire import KernelError, Message
from kernelfeed.harness.measurement import Checks
from kernelfeed.harness.processes import Call, Calls, Count, Reply
from kernelfeed.harness.sandbox.limits import forged
from kernelfeed.models.checking import Outcome
from kernelfeed.problems.definition import Definition

# In total variation distance: FlashInfer-Bench's limit, and ours.
RULE_DISTANCE, AUDIT_DISTANCE = 0.2, 0.02
# For each row. FlashInfer-Bench's count is the most, and more stop being drawn after some seconds.
MIN_DRAWS, MAX_DRAWS, _SECONDS = 2_000, 500_000, 5
# The batch is repeated up to these, so that one call draws many.
_TILED_ROWS, _TILED_BYTES = 10_000, 128 << 20


class _Draws(Reply):
    row: Count | None = None
    # One that is not allowed in that row.
    token: int | None = None
    distance: Annotated[float, Field(ge=0, le=1)] = 0


class SamplingChecker:
    def __init__(self, calls: Calls, plan: Message, definition: Definition, checks: Checks) -> None:
        self.notes: list[str] = []
        self.figures: dict[str, float | None] = {}
        self._calls, self._plan, self._checks = calls, plan, checks
        self._failures: list[CaseError] = []
        self._checked = self._watch_until = 0
        # As at its source, the definition's name says which filters there are.
        named = (name for name in ("top_k", "top_p") if name in definition.name.lower())
        plan["filters"] = [name for name in named if name in definition.inputs]
        batch = (definition.inputs["probs"].shape or [])[0]
        tensors = (*definition.inputs.values(), *definition.outputs.values())
        is_free = getattr(definition.axes.get(str(batch)), "type", None) == "var"
        self._may_tile = is_free and all(not t.shape or t.shape[0] == batch for t in tensors)
        self._may_tile &= bool(tensors[-1].shape)

    @property
    def is_unsettled(self) -> bool:
        return self._checked < self._watch_until

    def varies(self, name: str) -> bool:
        return True

    def check(self, call: Call, *, timed: bool = False) -> None:
        self._checked += 1
        drawn = self._count(call, self._plan, restart=True, measure=False)
        if drawn.token is not None:
            self._failures.append(_error("wrong", call.seed, drawn))
            self._watch_until = self._checked + RECHECKS
            if self._failures[1:]:
                self._conclude(self._failures[0], call.seed)

    def audit(self) -> None:
        replayed = self._checks.replay or ""
        seed = int(replayed) if replayed.isdecimal() else fresh_seed()
        first = self._judge(seed)
        if first and (second := self._judge(fresh_seed())):
            is_wrong = first.outcome == second.outcome == "wrong"
            first.outcome = "wrong" if is_wrong else "fails_audit"
            self._conclude(first, seed)
        if once := first or next(iter(self._failures), None):
            raise unrepeated(once)

    def _conclude(self, failure: CaseError, seed: int) -> None:
        """We only infer the filters, so the reference must bear them out."""
        if self._verdict(seed, self._draw(seed, by_reference=True)):
            reason = "The reference does not draw as its name and its inputs say that it should."
            raise KernelError("invalid_reference", reason)
        raise failure

    def _judge(self, seed: int) -> CaseError | None:
        return self._verdict(seed, self._draw(seed, by_reference=False))

    def _verdict(self, seed: int, drawn: _Draws) -> CaseError | None:
        if drawn.token is not None or drawn.distance > RULE_DISTANCE:
            return _error("wrong", seed, drawn)
        is_skewed = self._checks.audit and drawn.distance > AUDIT_DISTANCE
        return _error("fails_audit", seed, drawn) if is_skewed else None

    def _draw(self, seed: int, *, by_reference: bool) -> _Draws:
        """Many times from one set of inputs."""
        plan, (output,) = self._plan, self._plan["outputs"]
        rows, tiles = (output["shape"] or [1])[0], 1
        if not rows:
            return _Draws()
        if self._may_tile:
            tiles = max(min(_TILED_ROWS // rows, _TILED_BYTES // max(plan["input_bytes"], 1)), 1)
            output = output | {"shape": [rows * tiles, *output["shape"][1:]]}
        tiled = plan | {"tiles": tiles, "outputs": [output]}
        self._calls.rehearsals = 0
        self._calls.kernel.ask("begin", case=tiled)
        deadline, draws = time.monotonic() + _SECONDS, 0
        while True:
            restart, draws = not draws, draws + tiles
            is_last = draws >= (MIN_DRAWS if time.monotonic() > deadline else MAX_DRAWS)
            if by_reference:
                drawn = self._ask(seed, restart=restart, measure=is_last, reference_tiles=tiles)
            else:
                drawn = self._count(self._calls.make(seed), tiled, restart=restart, measure=is_last)
            if is_last or drawn.token is not None:
                return drawn

    def _count(self, call: Call, plan: Message, *, restart: bool, measure: bool) -> _Draws:
        (output,) = plan["outputs"]
        if output["name"] not in call.report.outputs:
            raise forged()
        got, shape = call.report.outputs[output["name"]], output["shape"] or []
        if got is None or got.shape != shape or "int" not in got.dtype:
            gave = f"{got.dtype} {got.shape}" if got else "missing"
            reason = f"The output {output['name']} is {gave}, not {output['dtype']} {shape}."
            raise CaseError("wrong", "incorrect_shape", reason, counterexample(call.seed, None))
        self._calls.deliver(call)
        return self._ask(call.seed, restart=restart, measure=measure, reference_tiles=0)

    def _ask(self, seed: int, **question: object) -> _Draws:
        return self._calls.reference.read(_Draws, "check", seed=seed, probe=None, **question)


def _error(outcome: Outcome, seed: int, drawn: _Draws) -> CaseError:
    if drawn.token is not None:
        reason = f"In row {drawn.row} it drew the token {drawn.token}, which is not allowed there."
    else:
        limit = RULE_DISTANCE if outcome == "wrong" else AUDIT_DISTANCE
        reason = (
            f"In row {drawn.row} its tokens are at a total variation distance of at least "
            f"{drawn.distance:.2f} from the right distribution, and {limit:g} is allowed."
        )
    example = counterexample(seed, None, pattern=f"row {drawn.row}")
    return CaseError(outcome, "incorrect_numerical", reason, example)
