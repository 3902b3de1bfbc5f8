"""Probes: other legal inputs, made by changing the random draws that inputs come from.

The draw is changed, and not the finished input, so that what a problem derives from it (a saved
activation, a scale) still fits.
"""

import hashlib
import random
import re
from collections.abc import Callable, Iterator, Mapping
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
# After these, with one tensor among their arguments, an input is still what was drawn.
_KEEPING = {"_to_copy", "clone", "mul", "mul_", "div", "div_", "add", "add_", "sub", "sub_"}
_BOUNDED = re.compile(
    r"mask|(^|_)pos|angle|freq|theta|prob(?!lem)|scale|amax|decay|(^|_)"
    r"(r?std|r?rms|var|variance|mean|lse|cos|sin|log|eps|dt|delta|temperature)\d*(_|$)"
)
_PARAMETER = re.compile(r"weight|bias|gamma|beta|_projs?\d*$|(^|_)w\d*(_|$)")
# Constant only in a problem's inputs: a norm's scale, or the state that a scan starts from.
_LEARNED = re.compile(r"(norm|ln)\d*_(scale|shift|gain|g|b)$|(^|_)(gain|shift|state|residual)$")
_SAYS = {
    "large": "{} × 64",
    "small": "{} ÷ 1024",
    "halved": "{} ÷ 2",
    "raised": "{} raised by 3 standard deviations",
    "lowered": "{} lowered by 6 standard deviations",
    "rows": "each row of {} × 1/16 to 16",
    "centred": "{} with both signs",
    "ones": "random values for {}",
    "zeros": "random values for {}",
}


class Origin(NamedTuple):
    """Which of a maker's draws an input came from, and that draw's kind."""

    number: int
    kind: str


def is_free(name: str) -> bool:
    """Whether any value is legal: not so for a mask, an angle, a statistic or a scale."""
    return not _BOUNDED.search(name.lower())


def probes_for(kinds: Mapping[str, str], shapes: Mapping[str, list[int]]) -> list[Message]:
    """`kinds` says which inputs are `normal`, `uniform`, `ones` or `zeros`, in their order."""
    free = [name for name in kinds if is_free(name)]
    parameters = [name for name in free if _PARAMETER.search(name.lower())]
    constant = {
        name: kind
        for name, kind in kinds.items()
        if kind in ("ones", "zeros") and (name in parameters or _LEARNED.search(name.lower()))
    }
    drawn = [name for name in free if kinds[name] == "normal" and name not in parameters]
    activations = [name for name in drawn if len(shapes[name]) > 1] or drawn
    probes = [probe("weights", constant)] if constant else []
    if activations:
        first = activations[0]
        probes += [probe(name, {first: name}) for name in ("large", "raised", "lowered", "rows")]
        # All at once, or a residual would hide that epsilon is missing.
        probes.append(probe("small", dict.fromkeys(activations, "small")))
        # A backward pass is linear in its first input, and an attention's third is its values.
        probes += [probe("large-2", {name: "large"}) for name in activations[1:2]]
    return probes


def probe(name: str, changes: Mapping[str, str]) -> Message:
    says = _SAYS[next(iter(changes.values()))].format(", ".join(changes))
    return {"name": name, "says": says[:200], "changes": dict(changes)}


def changed(values: torch.Tensor, change: str | None, generator: torch.Generator) -> torch.Tensor:
    """In place."""

    def like(shape: Any) -> torch.Tensor:
        return torch.empty(shape, dtype=torch.float32, device=generator.device)

    match change:
        case "large" | "small" | "halved":
            values.mul_({"large": 64, "small": 1 / 1024, "halved": 1 / 2}[change])
        case "raised" | "lowered":
            spread = float(values.float().std()) if values.numel() > 31 else 1
            values.add_(spread * (3 if change == "raised" else -6))
        case "rows":
            shape = (*values.shape[:-1], 1) if values.dim() > 1 else values.shape
            values.mul_(like(shape).random_(-4, 5, generator=generator).exp2_().to(values.device))
        case "centred":
            values.sub_(0.5).mul_(4)
        case "ones":
            values.copy_(like(values.shape).uniform_(0.5, 1.5, generator=generator))
        case "zeros":
            values.copy_(like(values.shape).normal_(0, 0.5, generator=generator))
    return values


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
        origin, name = None, {0: "zeros", 1: "ones"}.get(args[1], name) if name == "full" else name
        if name in _KINDS and result.dtype in ROUNDED:
            self._count += 1
            origin = Origin(self._count, _KINDS[name])
            if change := self._changes.get(self._count):
                changed(result, change, torch.Generator().manual_seed(self._seed ^ self._count))
        elif name in _KEEPING and sum(value.dim() > 0 for value in given) == 1:
            origin = self.origin(given[0])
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

    def salt(original: Any) -> Callable[..., Any]:
        def seeded(given: Any = None, *rest: Any, **named: Any) -> Any:
            given = named.pop("seed", given)
            is_plain = given is None or isinstance(given, int)
            return original(((given or 0) + seed) % 2**32 if is_plain else given, *rest, **named)

        return seeded

    seeders = [(np.random, "seed"), (np.random, "default_rng"), (random, "seed")]
    originals = [(owner, name, getattr(owner, name)) for owner, name in seeders]
    for owner, name, original in originals:
        setattr(owner, name, salt(original))
    try:
        yield
    finally:
        for owner, name, original in originals:
            setattr(owner, name, original)
