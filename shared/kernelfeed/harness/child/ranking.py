"""Indices that come straight from a sort or a top-k, judged by the scores that they point at.

Where scores tie, any of several indices is right, but never one of a lower score, or one twice.
"""

import math
from dataclasses import dataclass
from typing import Self

import torch


@dataclass(frozen=True)
class Choice:
    """What one such operation was given, and what it chose along `dimension`."""

    scores: torch.Tensor
    indices: torch.Tensor
    dimension: int

    @classmethod
    def of(cls, scores: torch.Tensor, indices: torch.Tensor, dimension: int | None) -> Self:
        if dimension is None or not scores.dim():
            scores, dimension = scores.flatten(), 0
        shape = list(scores.shape)
        shape[dimension] = -1
        return cls(scores.detach().clone(), indices.reshape(shape), dimension)

    def leading(self, output: torch.Tensor) -> Self | None:
        """Cut to its first few, if those are all that `output` holds."""
        count = output.numel() * self.indices.shape[self.dimension] // self.indices.numel()
        if not 0 < count <= self.indices.shape[self.dimension]:
            return None
        first = self.indices.narrow(self.dimension, 0, count)
        is_output = torch.equal(first.flatten(), output.flatten().to(first))
        return type(self)(self.scores, first, self.dimension) if is_output else None


class Ranking:
    def __init__(self, truth: Choice, got: torch.Tensor) -> None:
        self._scores, self._dimension, self._shape = truth.scores, truth.dimension, got.shape
        along, picks = truth.dimension, got.reshape(truth.indices.shape).to(truth.indices)
        inside = picks.clamp(0, truth.scores.shape[along] - 1)
        ordered, places = picks.sort(dim=along, stable=True)
        before = ordered.narrow(along, 0, 1) - 1
        is_first = ordered.diff(dim=along, prepend=before) != 0
        self._is_legal = (picks == inside) & is_first.scatter(along, places, is_first)
        theirs, best = (truth.scores.gather(along, at).double() for at in (inside, truth.indices))
        self._gap = (theirs - best).abs_().masked_fill_(theirs == best, 0)
        self._size = best.abs_().nan_to_num_(0, 0) * truth.scores.is_floating_point()
        self._leeway = torch.zeros_like(self._gap)

    def widen(self, other: Choice | None, size: float) -> None:
        """Allow for as much as the scores moved in another run, and for rounding them to `size`."""
        if other is None or other.scores.shape != self._scores.shape:
            return
        moved = (other.scores.double() - self._scores).abs_().nan_to_num_(0, 0)
        most = moved.amax(self._dimension, keepdim=True)
        torch.maximum(self._leeway, 2 * (most + size * self._size), out=self._leeway)

    @property
    def slack(self) -> torch.Tensor:
        """Infinite for each index that is as good as the right one."""
        is_fair = self._is_legal & (self._gap <= self._leeway)
        return torch.where(is_fair, math.inf, 0).float().reshape(self._shape)
