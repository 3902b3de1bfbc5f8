"""Where the wrong elements of an output lie, in words and as a map."""

import math
from itertools import pairwise

import torch

from kernelfeed.harness.child.wire import Message

_SHOWN = 4
_MAP_ROWS, _MAP_COLUMNS = 8, 32
_SAMPLED = 1 << 16
_MOST_RUNS = 3


def describe(wrong: torch.Tensor, got: torch.Tensor, want: torch.Tensor) -> Message:
    """`wrong` is a mask with at least one element set. All three have the output's shape."""
    count, at = int(torch.count_nonzero(wrong)), _first(wrong.flatten())
    values, expected = (taken(tensor, at) for tensor in (got, want))
    distance = (values.double() - expected.double()).abs().nan_to_num(math.inf)
    shown = sorted({0, *distance.topk(min(_SHOWN - 1, len(at))).indices.tolist()})
    return {
        "shape": list(wrong.shape),
        "wrong": count,
        "pattern": _place(wrong, count) + _likeness(values.double(), expected.double()),
        "elements": [
            {
                "index": _unravelled(int(at[n]), wrong.shape),
                "expected": _written(expected[n].item()),
                "got": _written(values[n].item()),
            }
            for n in shown
        ],
        "map": _map(wrong) if wrong.numel() > 1 else [],
    }


def _first(flat: torch.Tensor) -> torch.Tensor:
    """A list of all that are set could be eight times the size of the mask."""
    found, count = [], 0
    for number, piece in enumerate(torch.split(flat, 1 << 20)):
        found.append(piece.nonzero()[:_SAMPLED, 0] + (number << 20))
        count += len(found[-1])
        if count >= _SAMPLED:
            break
    return torch.cat(found)


def taken(tensor: torch.Tensor, at: torch.Tensor) -> torch.Tensor:
    if tensor.is_floating_point() and tensor.element_size() == 1:
        return tensor.view(torch.uint8).flatten()[at].view(tensor.dtype).float()
    return tensor.flatten()[at]


def _unravelled(flat: int, shape: torch.Size) -> list[int]:
    return [flat // math.prod(shape[axis + 1 :]) % size for axis, size in enumerate(shape)]


def _written(value: float) -> str:
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def _place(wrong: torch.Tensor, count: int) -> str:
    if count == wrong.numel():
        return "its one element" if count == 1 else "every element"
    axes, spans, box = range(wrong.dim()), [], 1
    for axis in axes:
        others = [other for other in axes if other != axis]
        hit = wrong.any(others) if others else wrong
        span, size = _span(hit, count)
        spans.append(span)
        box *= size
    if not any(spans):
        share = count / wrong.numel()
        return f"{min(share, 0.99):.0%} of it, all over" if share > 0.1 else "scattered"
    if wrong.dim() > 2:
        where = "[" + ", ".join(span or ":" for span in spans) + "]"
    else:
        nouns = ("element",) if wrong.dim() == 1 else ("row", "column")
        named = zip(nouns, spans, strict=True)
        where = ", ".join(f"{n}{'' if s.isdecimal() else 's'} {s}" for n, s in named if s)
    if count == 1:
        return f"only {where}"
    return (
        f"all of {where}" if count == box else f"{max(min(count / box, 0.99), 0.01):.0%} of {where}"
    )


def _span(hit: torch.Tensor, count: int) -> tuple[str, int]:
    """The indices of one axis that hold an error, if they have a pattern, and their number."""
    size, hits = len(hit), int(torch.count_nonzero(hit))
    if hits == size or hits > 1 << 22:
        return "", size
    at = hit.nonzero()[:, 0]
    first, last, steps = int(at[0]), int(at[-1]), at.diff()
    breaks = (steps > 1).nonzero()[:, 0]
    if len(breaks) < _MOST_RUNS and (not len(breaks) or count > 2 * (len(breaks) + 1)):
        edges = [-1, *breaks.tolist(), hits - 1]
        runs = ((int(at[start + 1]), int(at[end])) for start, end in pairwise(edges))
        return " and ".join(str(a) if a == b else f"{a}–{b}" for a, b in runs), hits
    if hits > 2 and bool((steps == steps[0]).all()):
        return f"{first}, {int(at[1])}, … {last}", hits
    if last - first < size / 2 and hits > 3:
        return f"{first}–{last}", last - first + 1
    return "", size


def _likeness(got: torch.Tensor, want: torch.Tensor) -> str:
    if bool(got.isnan().all()):
        return ": NaN"
    if len(got) > 1 and bool((got == got[0]).all()):
        return f": always {_written(float(got[0]))}"
    ratio = (got / want)[want != 0]
    if len(ratio) > 3 and bool(ratio.isfinite().all()):
        middle = float(ratio.median())
        if float((ratio - middle).abs().quantile(0.9)) < min(abs(middle - 1), abs(middle)) / 3:
            return f": about {middle:.4g} times the right value"
    return ""


def _map(wrong: torch.Tensor) -> list[str]:
    grid = wrong.reshape(-1, wrong.shape[-1])
    bands = grid.tensor_split(min(_MAP_ROWS, len(grid)))
    cells = (band.tensor_split(min(_MAP_COLUMNS, grid.shape[1]), 1) for band in bands)
    return ["".join(map(_shade, row)) for row in cells]


def _shade(cell: torch.Tensor) -> str:
    count = int(torch.count_nonzero(cell))
    return "9" if count == cell.numel() else str(math.ceil(8 * count / cell.numel()))
