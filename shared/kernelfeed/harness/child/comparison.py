"""One output against the reference's, in chunks, on the device that holds them.

docs/harness.md defines the terms: row, scale, typical error, noise and miss.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import torch

from kernelfeed.harness.child.wire import Message

Block = tuple[slice, slice]

ROW = 32
# A miss this many times over its bound is no tail of a rounding error.
GROSS = 4
_NOISES = 6
# On a CPU a chunk stays in the cache. On a GPU each one costs a wait.
_CHUNK = {"cpu": 1 << 17, "cuda": 1 << 24}
# Larger magnitudes are a mask's values, which would swamp any mean.
_MASKED = 1e30
# The mildest mask in use, -10,000, as bfloat16 has it.
_MILDEST_MASK = -9984
# Between these, squares and their sums fit in float32.
_LEAST, _MOST = 1e-12, 1e15
# Relative error is taken against at least this much, or a zero would make it infinite.
_SMALLEST_DIVISOR = 1e-8
_FP4 = (0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6)
_LISTED = 4096


def numbers(tensor: torch.Tensor) -> torch.Tensor:
    """Contiguous, and in a dtype that torch can convert: fp4 is unpacked, low half first."""
    tensor = tensor.detach()
    if tensor.dtype == torch.float4_e2m1fn_x2:
        packed = tensor.view(torch.uint8).reshape(tensor.shape or [1])
        codes = torch.stack([packed & 15, packed >> 4], -1).flatten(-2)
        return torch.tensor(_FP4, dtype=torch.float16, device=tensor.device)[codes.int()]
    return (
        torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
    ).contiguous()


def as_rows(tensor: torch.Tensor) -> torch.Tensor:
    width = 1
    for size in reversed(tensor.shape):
        width *= size if width < ROW else 1
    return tensor.reshape(-1, width) if tensor.numel() else tensor.reshape(0, 1)


def blocks(rows: torch.Tensor) -> Iterator[Block]:
    (count, width), chunk = rows.shape, _CHUNK[rows.device.type]
    step = max(chunk // width, 1)
    for top in range(0, count, step):
        for left in range(0, width, chunk):
            yield slice(top, top + step), slice(left, left + chunk)


class _Pair(NamedTuple):
    want: torch.Tensor
    error: torch.Tensor


def _pair(got: torch.Tensor, want: torch.Tensor) -> _Pair:
    if not want.is_floating_point():
        # Subtracted first, since float64 cannot tell neighbours above 2**53 apart.
        return _Pair(want.double(), (got.long() - want.long()).double())
    dtype = torch.float64 if torch.float64 in (got.dtype, want.dtype) else torch.float32
    want = want.to(dtype)
    return _Pair(want, got.to(dtype) - want)


def _settled(got: torch.Tensor, want: torch.Tensor) -> _Pair:
    """Where not all is finite: equal ones are no error, and any others an infinite one."""
    got, want = got.double(), want.double()
    same = (got == want) | (got.isnan() & want.isnan())
    error = (got - want).nan_to_num_(math.inf, math.inf, -math.inf).masked_fill_(same, 0)
    return _Pair(want.nan_to_num(0, 0, 0), error)


def _tolerance(size: torch.Tensor, rule: Message) -> torch.Tensor:
    relative = size * float(rule["rtol"])
    return relative.clamp_(min=rule["atol"]) if rule["either"] else relative.add_(rule["atol"])


class Errors:
    """One pass over two tensors of rows, which is all that most right answers need."""

    def __init__(self, got: torch.Tensor, want: torch.Tensor, rule: Message | None = None) -> None:
        self.count, self._width = want.numel(), want.shape[1]
        # For each row: the sums of want², error² and their product, and the largest error.
        sums = torch.zeros(4, len(want), dtype=torch.float64, device=want.device).unbind()
        self._signal, self._energy, self._product, self.largest = sums
        self.outside = self.new_nonfinite = self.wanted_nans = self.wanted_infs = 0
        # Infinities and a mask's values, which no sum includes.
        self.masked = 0
        self.absolute = self.relative = 0.0
        self.any_got = False
        self._mask_value = _mask_value(want)
        for block in blocks(want):
            self._add(block[0], got[block], want[block], rule)

    def _add(
        self, rows: slice, got: torch.Tensor, wanted: torch.Tensor, rule: Message | None
    ) -> None:
        want, error = _pair(got, wanted)
        size, distance = want.abs(), error.abs()
        largest = distance.amax(1)
        peak, worst = float(size.max()), float(largest.max())
        usual = (peak == 0 or _LEAST < peak < min(_MOST, self._mask_value)) and worst < _MOST
        if not usual and wanted.is_floating_point():
            want, error = _settled(got, wanted)
            size, distance, wide = want.abs(), error.abs(), wanted.double()
            largest = distance.amax(1)
            self.new_nonfinite += int((~got.double().isfinite() & (distance > 0)).sum())
            self.wanted_nans += int(wide.isnan().sum())
            self.wanted_infs += int(wide.isinf().sum())
            self.masked += int((wide.abs() >= self._mask_value).sum())
            left_out = (size >= self._mask_value) | distance.isinf()
            want, error = want.masked_fill(left_out, 0), error.masked_fill(left_out, 0)
            worst = float(error.abs().max())
        self._signal[rows] += torch.linalg.vector_norm(want, dim=1).square_()
        self.largest[rows] = torch.maximum(self.largest[rows], largest)
        if worst:
            self._energy[rows] += torch.linalg.vector_norm(error, dim=1).square_()
            self._product[rows] += torch.linalg.vecdot(want, error)
        if rule is None:
            return
        self.any_got = self.any_got or bool(got.double().any())
        if not usual or worst > rule["atol"]:
            self.outside += int(torch.count_nonzero(distance > _tolerance(size, rule)))
        if worst:
            relative = distance.div_(size.clamp_(min=_SMALLEST_DIVISOR))
            self.relative = max(self.relative, float(relative.nan_to_num_(0, 0, 0).max()))
            self.absolute = max(self.absolute, worst)

    @property
    def rms(self) -> float:
        """Of the second tensor."""
        return math.sqrt(float(self._signal.sum()) / max(self.count, 1))

    @property
    def error_rms(self) -> float:
        return math.sqrt(float(self._energy.sum()) / max(self.count, 1))

    @property
    def row_rms(self) -> torch.Tensor:
        return (self._signal / self._width).sqrt_()

    @property
    def row_error(self) -> torch.Tensor:
        return (self._energy / self._width).sqrt_()

    @property
    def typical(self) -> float:
        """The median over rows, so that a few bad ones do not pass for low precision."""
        live = self._signal > 0
        ratios = self._energy[live] / self._signal[live]
        return math.sqrt(float(ratios.median())) if len(ratios) else 0

    def gain(self, rows: torch.Tensor | None = None) -> float:
        """The slope of error on signal in those rows, less four standard errors towards zero."""
        sums = (self._signal, self._energy, self._product)
        signal, energy, product = (float((s if rows is None else s[rows]).sum()) for s in sums)
        if not signal:
            return 0
        slope, count = (
            product / signal,
            self.count if rows is None else int(rows.sum()) * self._width,
        )
        doubt = 4 * math.sqrt(max(energy - slope * product, 0) / signal / max(count - 1, 1))
        return math.copysign(max(abs(slope) - doubt, 0), slope)


def bias(got: torch.Tensor, want: torch.Tensor) -> float:
    """The mean error, upwards or else away from zero, less four standard errors towards none."""
    sums = torch.zeros(3, dtype=torch.float64, device=want.device)
    for block in blocks(want):
        values, error = _pair(got[block], want[block])
        # Rounding moves a code by one step at most.
        error.clamp_(-1, 1)
        sums += torch.stack([error.sum(), (error * values.sign()).sum(), error.square().sum()])
    up, outwards, square = (sums / max(want.numel(), 1)).tolist()
    mean, doubt = max(up, outwards, key=abs), 4 * math.sqrt(square / max(want.numel(), 1))
    return math.copysign(max(abs(mean) - doubt, 0), mean)


def _mask_value(rows: torch.Tensor) -> float:
    """The magnitude from which on an element is masked: many lie there, and the rest far away."""
    if not (rows.is_floating_point() and rows.element_size() > 1 and rows.numel()):
        return _MASKED
    usual, lowest = min(torch.finfo(rows.dtype).max, _MASKED), float(rows.min())
    if not -usual < lowest <= _MILDEST_MASK:
        return usual
    masked = small = 0
    for block in blocks(rows):
        masked += int(torch.count_nonzero(rows[block] < lowest * 0.9))
        small += int(torch.count_nonzero(rows[block].abs() < -lowest / 64))
    is_mask = masked > 1 and small and masked + small == rows.numel()
    return -lowest / 2 if is_mask else usual


@dataclass
class Bound:
    """How far an element may lie from the reference, or from the truth, and be no miss."""

    # The least scale of each row.
    floor: torch.Tensor
    p: float = 0
    typical: float = 0
    noise: torch.Tensor | None = None
    # One step of the output's own dtype: this much of an element, and at least `least`.
    step: float = 0
    least: float = 0
    truth: torch.Tensor | None = None
    # For each element, how far ties and rounding edges can move it.
    slack: torch.Tensor | None = None
    # Those that a flipped choice can move, which even a stated tolerance lets go.
    tied: torch.Tensor | None = None
    least_gross: float = 0

    def of(self, size: torch.Tensor, rows: slice) -> tuple[torch.Tensor, torch.Tensor]:
        """The bound without slack, and the scale."""
        scale = torch.maximum(size, self.floor[rows, None].to(size.dtype))
        bound = scale * (self.p + _NOISES * self.typical)
        if self.noise is not None:
            noise = self.noise[rows, None].to(size.dtype) * _NOISES
            bound = torch.maximum(bound, noise.add(scale, alpha=self.p))
        return bound.add_(
            (size * self.step).clamp_(min=self.least) if self.step else self.least
        ), scale

    def clears(self, errors: Errors) -> torch.Tensor:
        """The rows in which even the largest error is within the least bound."""
        return errors.largest <= self.floor * (self.p + _NOISES * self.typical) + self.least


@dataclass
class Misses:
    count: int = 0
    gross: int = 0
    # Outside the problem's tolerance, and not excused; and the largest error that is not.
    outside: int = 0
    largest: float = 0
    # Let through only by noise or slack; and those whose bound is too wide to show anything.
    excused: int = 0
    blind: int = 0
    # Both of those.
    unseen: int = 0
    rows: torch.Tensor | None = None
    # The first few, by flat index.
    listed: list[int] = field(default_factory=list)
    listed_outside: list[int] = field(default_factory=list)


class Marks(NamedTuple):
    distance: torch.Tensor
    missed: torch.Tensor
    gross: torch.Tensor
    # The problem's rule counts these.
    counted: torch.Tensor
    outside: torch.Tensor
    excused: torch.Tensor | None
    blind: torch.Tensor | None


def mark(got: torch.Tensor, want: torch.Tensor, block: Block, bound: Bound, rule: Message) -> Marks:
    def distance_from(other: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        values, error = _pair(got[block], other[block])
        if not math.isfinite(float(error.sum())):
            values, error = _settled(got[block], other[block])
        return values.abs(), error.abs_()

    size, distance = distance_from(want)
    limit, scale = bound.of(size, block[0])
    nearest, excused, blind = distance, None, None
    if bound.truth is not None:
        nearest = torch.minimum(distance, distance_from(bound.truth)[1])
    if bound.slack is not None:
        limit = limit + bound.slack[block]
    missed = nearest > limit
    if bound.noise is not None or bound.slack is not None:
        plain = (size * bound.step).clamp_(min=bound.least).add_(scale, alpha=bound.p)
        excused, blind = (nearest > plain) & ~missed, limit - plain > scale / 2
    counted = missed
    if rule["stated"] and want.is_floating_point():
        tied = None if bound.tied is None else bound.tied[block] & ~missed
        counted = torch.ones_like(missed) if tied is None else ~tied
    outside = (distance > _tolerance(size, rule)) & counted
    gross = nearest > limit.mul_(GROSS).clamp_(min=bound.least_gross)
    return Marks(distance, missed, gross, counted, outside, excused, blind)


def find_misses(
    got: torch.Tensor, want: torch.Tensor, errors: Errors, bound: Bound, rule: Message
) -> Misses:
    found = Misses(rows=torch.zeros(len(want), dtype=torch.bool, device=want.device))
    assert found.rows is not None
    # What a stated rule counts changes only with ties, and its elements are listed from the start.
    thorough = bound.noise is not None or bound.slack is not None or errors.outside > 0
    clear = bound.clears(errors)
    if not thorough and rule["error_cap"] is None and bool(clear.all()):
        return found
    for block in blocks(want):
        if not thorough and rule["error_cap"] is None and bool(clear[block[0]].all()):
            continue
        marks, start = mark(got, want, block, bound, rule), block[0].start * want.shape[1]
        if count := int(torch.count_nonzero(marks.missed)):
            found.count += count
            found.gross += int(torch.count_nonzero(marks.gross))
            found.rows[block[0]] |= marks.missed.any(1)
            _list(found.listed, marks.missed, start + block[1].start)
        if count := int(torch.count_nonzero(marks.outside)):
            found.outside += count
            _list(found.listed_outside, marks.outside, start + block[1].start)
        if rule["error_cap"] is not None:
            found.largest = max(found.largest, float(marks.distance.where(marks.counted, 0).max()))
        if marks.excused is not None and marks.blind is not None:
            found.excused += int(torch.count_nonzero(marks.excused))
            found.blind += int(torch.count_nonzero(marks.blind))
            found.unseen += int(torch.count_nonzero(marks.blind & marks.excused))
    return found


def _list(indices: list[int], mask: torch.Tensor, start: int) -> None:
    if len(indices) < _LISTED:
        indices += (mask.flatten().nonzero()[: _LISTED - len(indices), 0] + start).tolist()
