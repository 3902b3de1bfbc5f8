"""Probes: other legal inputs, made by changing the random draws that inputs come from.

The draw is changed, and not the finished input, so that what a problem derives from it (a saved
activation, a scale) still fits.
"""

import hashlib
import math
import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch

from kernelfeed.harness.child.precision import ROUNDED, Mode
from kernelfeed.harness.child.wire import Message

_KINDS = {
    **dict.fromkeys(("randn", "randn_like", "normal", "normal_"), "normal"),
    **dict.fromkeys(("rand", "rand_like", "uniform_"), "uniform"),
    **dict.fromkeys(("ones", "ones_like", "new_ones"), "ones"),
    **dict.fromkeys(("zeros", "zeros_like", "new_zeros"), "zeros"),
}
_FILLING = ("full", "full_like", "new_full", "fill_", "zero_")
_CONSTANT = ("ones", "zeros", "constant")
# Fewer values say nothing of their spread or their signs.
_SAMPLE = 32
# After these, with one tensor among their arguments, an input is still what was drawn.
_KEEPING = {"_to_copy", "clone", "mul", "mul_", "div", "div_", "add", "add_", "sub", "sub_"}
_BOUNDED = re.compile(
    r"mask|(^|_)pos(?!t)|(?<!tri)angle|freq|theta|prob(?!lem)|scale(?!d)|amax|decay|(^|_)"
    r"(r?std|r?rms|var|variance|mean|lse|cos|sin|log|eps|dt|delta|temperature)\d*(_|$)"
)
_PARAMETER = re.compile(r"weight|bias|gamma|beta|_projs?\d*$|(^|_)w\d*(_|$)")
# Constant only in a problem's inputs: a norm's parameters, or the state that a scan starts from.
_LEARNED = re.compile(
    r"(norm|ln)\d*_scale$|(running|moving)_(mean|var)$|dt_bias$|(^|_)"
    r"(gain|shift|offset|alpha|slope|b|d|state|residual)\d*$"
)
# Past these, one more activation × 64 would only add to the time.
_MOST_ACTIVATIONS = 4
_SAYS = {
    "large": "{} × 64",
    "wide": "{} × 8",
    "small": "{} ÷ 1024",
    "halved": "{} ÷ 2",
    "raised": "{} raised by 3 standard deviations",
    "lowered": "{} lowered by 6 standard deviations",
    "rows": "each row of {} × 1/16 to 16",
    "last-rows": "the rows of {} rising from × 1/4 to × 4, and the last × 64",
    "last-column": "the last column of {} at 100 standard deviations",
    "centred": "{} with both signs",
    "ones": "random values for {}",
    "zeros": "random values for {}",
    "constant": "random values for {}",
    "powers": "random values for {}",
}


class Origin(NamedTuple):
    """Which of a maker's draws an input came from, and that draw's kind."""

    number: int
    kind: str


def is_free(name: str) -> bool:
    """Whether any value is legal: not so for a mask, an angle, a statistic or a scale."""
    return not _BOUNDED.search(name.lower())


def probes_for(kinds: Mapping[str, str], shapes: Mapping[str, list[int]]) -> list[Message]:
    """`kinds` says which inputs are `normal`, `uniform`, `ones`, `zeros` or another `constant`."""
    free = [name for name in kinds if is_free(name)]
    parameters = [name for name in free if _PARAMETER.search(name.lower())]
    constant = {}
    for name, kind in kinds.items():
        if kind in _CONSTANT and (name in parameters or _LEARNED.search(name.lower())):
            constant[name] = kind
        elif kind == "ones" and re.search(r"(scales?|(^|_)g)\d*$", name.lower()):
            # Halves and doubles, which every format of a quantization scale can hold.
            constant[name] = "powers"
    drawn = [name for name in free if kinds[name] == "normal" and name not in parameters]
    activations = [name for name in drawn if len(shapes[name]) > 1] or drawn
    probes = [probe("weights", constant)] if constant else []
    if not activations:
        return probes
    first, *others = activations[:_MOST_ACTIVATIONS]
    changes = ["large", "wide", "raised", "lowered", "rows", "last-rows"]
    changes += ["last-column"] * (math.prod(shapes[first][-1:]) > 1)
    probes += [probe(change, {first: change}) for change in changes]
    # All at once, or a residual would hide that epsilon is missing.
    probes.append(probe("small", dict.fromkeys(activations, "small")))
    # A backward pass is linear in its first input, and an attention sums over its second's rows.
    probes += [probe(f"large-{n}", {name: "large"}) for n, name in enumerate(others, 2)]
    return probes + [probe("last-rows-2", {name: "last-rows"}) for name in others[:1]]


def probe(name: str, changes: Mapping[str, str]) -> Message:
    says = _SAYS[next(iter(changes.values()))].format(", ".join(changes))
    return {"name": name, "says": says[:200], "changes": dict(changes)}


def changed(values: torch.Tensor, change: str | None, generator: torch.Generator) -> torch.Tensor:
    """In place."""

    def like(shape: Any = values.shape) -> torch.Tensor:
        return torch.empty(shape, dtype=torch.float32, device=generator.device)

    def spread() -> float:
        return float(values.float().std()) if values.numel() >= _SAMPLE else 1

    def times(factors: torch.Tensor) -> None:
        values.mul_(factors.to(values.device))

    rows = (*values.shape[:-1], 1) if values.dim() > 1 else values.shape
    changes: dict[str, Callable[[], object]] = {
        "large": lambda: values.mul_(64),
        "wide": lambda: values.mul_(8),
        "small": lambda: values.div_(1024),
        "halved": lambda: values.div_(2),
        "raised": lambda: values.add_(3 * spread()),
        "lowered": lambda: values.sub_(6 * spread()),
        "rows": lambda: times(like(rows).random_(-4, 5, generator=generator).exp2_()),
        "last-rows": lambda: times(_rising(rows)),
        "last-column": lambda: values[..., -1:].fill_(100 * spread()),
        "centred": lambda: values.sub_(0.5).mul_(4),
        "ones": lambda: values.copy_(like().uniform_(0.5, 1.5, generator=generator)),
        "zeros": lambda: values.copy_(like().normal_(0, 0.5, generator=generator)),
        "constant": lambda: times(like().uniform_(0.5, 1.5, generator=generator)),
        "powers": lambda: times(like().random_(0, 2, generator=generator).mul_(1.5).add_(0.5)),
    }
    if change:
        changes[change]()
    return values


def _rising(rows: Sequence[int]) -> torch.Tensor:
    """Factors for the rows. Any leading dimension may be the one that a kernel sums over."""
    factors = torch.zeros(rows, device="cpu")
    for dimension, size in enumerate(rows):
        if size > 1:
            along = torch.linspace(-2, 2, size, device="cpu").exp2_()
            along[-1] = 64
            factors = torch.maximum(factors, along.view(-1, *[1] * (len(rows) - dimension - 1)))
    return factors.where(factors > 0, 1)


def has_both_signs(values: torch.Tensor) -> bool:
    return bool(values.numel()) and bool(values.min() < 0 < values.max())


class Draws(Mode):
    """Runs a problem's own input maker with our seed, even if it sets a seed of its own."""

    def __init__(self, seed: int, changes: Mapping[int, str] | None = None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._seed, self._changes, self._count = seed, changes or {}, 0
        self._origins: dict[int, Origin] = {}

    def run(self, maker: Callable[[], Any]) -> Any:
        torch.manual_seed(self._seed)
        random.seed(self._seed)
        np.random.seed(self._seed % 2**32)
        with _salted(self._seed), self:
            return maker()

    def origin(self, value: object) -> Origin | None:
        """Of a finished input. It is `normal` if it has both signs, however it was drawn."""
        found = self._drawn(value)
        if found is None or found.kind in _CONSTANT:
            return found
        assert isinstance(value, torch.Tensor)
        if has_both_signs(value):
            return found._replace(kind="normal")
        return found if found.kind == "uniform" or value.numel() < _SAMPLE else None

    def _drawn(self, value: object) -> Origin | None:
        if not isinstance(value, torch.Tensor) or value.dtype not in ROUNDED or not value.numel():
            return None
        return self._origins.get(value.untyped_storage().data_ptr())

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        given = [value for value in (*args, *kwargs.values()) if isinstance(value, torch.Tensor)]
        if torch.Tag.nondeterministic_seeded in func.tags:
            self._reseed(
                kwargs.get("generator"), given[0].device if given else kwargs.get("device")
            )
        result = func(*args, **kwargs)
        if func.is_view or not isinstance(result, torch.Tensor) or result.layout != torch.strided:
            return result
        origin, kind = None, _KINDS.get(name)
        is_whole = result.nbytes == result.untyped_storage().nbytes()
        if name in _FILLING and is_whole:
            value = 0 if name == "zero_" else args[-1]
            kind = {0: "zeros", 1: "ones"}.get(value, "constant")
        if kind and result.dtype in ROUNDED:
            self._count += 1
            origin = Origin(self._count, kind)
            if change := self._changes.get(self._count):
                changed(result, change, torch.Generator().manual_seed(self._seed ^ self._count))
        elif name in _KEEPING and sum(value.dim() > 0 for value in given) == 1:
            origin = self._drawn(given[0])
        address = result.untyped_storage().data_ptr()
        if origin:
            self._origins[address] = origin
        else:
            self._origins.pop(address, None)
        return result

    def _reseed(self, generator: torch.Generator | None, device: torch.device | None) -> None:
        """From its state, so that a maker which repeats a draw on purpose still does."""
        if generator is None and device and device.type == "cuda":
            torch.cuda.init()  # type: ignore[no-untyped-call]
            index = torch.cuda.current_device() if device.index is None else device.index
            generator = torch.cuda.default_generators[index]
        generator = generator or torch.default_generator
        state = generator.get_state().numpy().tobytes()
        mixed = hashlib.blake2b(state, key=self._seed.to_bytes(8), digest_size=7).digest()
        generator.manual_seed(int.from_bytes(mixed))


@contextmanager
def _salted(seed: int) -> Iterator[None]:
    """The same for makers that draw with numpy or with `random`."""

    def mixed(given: Any) -> Any:
        return ((given or 0) + seed) % 2**32 if given is None or isinstance(given, int) else given

    def salt(original: Any) -> Callable[..., Any]:
        def seeded(given: Any = None, *rest: Any, **named: Any) -> Any:
            return original(mixed(named.pop("seed", given)), *rest, **named)

        def start(self: Any, given: Any = None, **named: Any) -> None:
            original.__init__(self, mixed(named.pop("seed", given)), **named)

        if isinstance(original, type):
            return type(original.__name__, (original,), {"__init__": start})
        return seeded

    seeders = [(np.random, name) for name in ("seed", "default_rng", "RandomState", "PCG64")]
    seeders += [(random, "seed"), (random, "Random")]
    originals = [(owner, name, getattr(owner, name)) for owner, name in seeders]
    for owner, name, original in originals:
        setattr(owner, name, salt(original))
    try:
        yield
    finally:
        for owner, name, original in originals:
            setattr(owner, name, original)
