"""A definition that draws tokens: no two calls agree, so it is judged by its distribution."""

import math
from collections.abc import Callable
from typing import Any

import torch

from kernelfeed.harness.child.adapters.definition import Definition
from kernelfeed.harness.child.tensors import Inputs
from kernelfeed.harness.child.wire import Message

# FlashInfer-Bench allows tokens this far past the edge of the nucleus.
_NUCLEUS_SLACK = 0.05
# What summing in another order can move that edge by.
_ROUNDING = 1e-4
_BINS = 16
# How seldom chance alone may carry one distance past its margin.
_CHANCE = 1e-9


class Sampling(Definition):
    def make_inputs(self, seed: int, probe: Message | None, custom: Inputs) -> Inputs:
        inputs = super().make_inputs(seed, probe, custom)
        drawn = {spec["name"] for spec in self.case["inputs"] if spec["type"] == "random"}
        # As they are drawn, most would be negative, or would turn the filter off.
        if "top_k" in drawn:
            inputs["top_k"] = abs(inputs["top_k"]) % min(inputs["probs"].shape[-1], 127) + 1
        if "top_p" in drawn:
            inputs["top_p"] = abs(inputs["top_p"]) * 7 % 0.85 + 0.1
        return _tiled(inputs, self.case.get("tiles", 1))

    def probes(self, seed: int) -> list[Message]:
        return []

    def check(self, inputs: Callable[[], Inputs], outputs: Inputs, **question: Any) -> Message:
        """Counts a call's tokens, or the reference's. With `restart`, forgets those before."""
        if question["restart"]:
            self._inputs = inputs()
            self._distributions = _distributions(self._inputs, self.case["filters"])
            self._allowed = torch.stack(self._distributions).sum(0) > 0
            self._counts = torch.zeros_like(self._distributions[0])
        if tiles := question["reference_tiles"]:
            result = self.function()(*self.arguments(_tiled(self._inputs, tiles)))
            outputs, _ = self.outputs(result)
        rows, vocabulary = self._counts.shape
        tokens = next(iter(outputs.values())).to(self.device).long().view(-1, rows).T
        known = tokens.clamp(0, vocabulary - 1)
        outside = (tokens != known) | ~self._allowed.gather(1, known)
        self._counts.scatter_add_(1, known, torch.ones_like(known, dtype=self._counts.dtype))
        if outside.any():
            row, draw = outside.nonzero()[0].tolist()
            return {"row": row, "token": int(tokens[row, draw])}
        if not question["measure"]:
            return {}
        distances = torch.stack([_distance(self._counts, each) for each in self._distributions])
        distance, row = distances.amin(0).max(0)
        return {"row": int(row), "distance": float(distance)}


def _tiled(inputs: Inputs, tiles: int) -> Inputs:
    return {
        name: value.repeat(tiles, *[1] * (value.dim() - 1))
        if tiles > 1 and isinstance(value, torch.Tensor) and value.dim()
        else value
        for name, value in inputs.items()
    }


def _distributions(inputs: Inputs, filters: list[str]) -> list[torch.Tensor]:
    """The distributions that a right kernel may have, a row for each row of `probs`.

    The first is FlashInfer-Bench's. It can leave out the token that completes the nucleus, so the
    others are exact: with both filters at once, and with top-p on what top-k has left.
    """
    probs = inputs["probs"].double().view(-1, inputs["probs"].shape[-1])
    ranked, order = probs.sort(1, descending=True)
    rows, vocabulary = probs.shape

    def by_row(name: str, off: float) -> torch.Tensor:
        given = inputs[name] if name in filters else off
        return torch.as_tensor(given, device=probs.device).reshape(-1, 1).expand(rows, 1)

    k, p = by_row("top_k", 0).long(), by_row("top_p", 1).double()
    k = k.where((k > 0) & (k < vocabulary), vocabulary)
    p = p.where((p > 0) & (p < 1), math.inf)
    in_top_k = ranked >= ranked.gather(1, k - 1)
    kept = ranked * in_top_k / (ranked * in_top_k).sum(1, keepdim=True)
    sizes = [
        (ranked.cumsum(1) <= p + _NUCLEUS_SLACK).sum(1, keepdim=True),
        *(
            ((each.cumsum(1) - each) < p + _ROUNDING).sum(1, keepdim=True)
            for each in (ranked, kept)
        ),
    ]
    found = []
    for size in sizes:
        # A token that ties with the last one in may stand in for it.
        allowed = ranked * in_top_k * (ranked >= ranked.gather(1, size.clamp(1, vocabulary) - 1))
        found.append(torch.zeros_like(probs).scatter_(1, order, allowed / allowed.sum(1, True)))
    return found


def _distance(counts: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    """By row, a total variation distance that the true one is all but sure to exceed.

    Joining tokens into bins can only shorten it, and takes far fewer draws to measure. They are
    joined in order of probability, and in order of their ids.
    """
    draws = counts.sum(1, keepdim=True)
    seen, pairs = counts / draws, []
    for order in (expected.argsort(1), torch.arange(expected.shape[1]).to(expected.device)):
        order = order.expand_as(expected)
        shares = [side.gather(1, order) for side in (seen, expected)]
        bins = ((shares[1].cumsum(1) - shares[1] / 2) * _BINS).long().clamp(0, _BINS - 1)
        empty = expected.new_zeros(len(expected), _BINS)
        pairs.append([empty.scatter_add(1, bins, side) for side in shares])
    margin = (math.log(1 / _CHANCE) / (2 * draws[:, 0])).sqrt()
    distances = [
        ((got - want).abs() - (want * (1 - want) / draws).abs().sqrt()).sum(1) / 2
        for got, want in (*pairs, (seen, expected))
    ]
    return (torch.stack(distances).amax(0) - margin).clamp(min=0)


ADAPTER = Sampling
