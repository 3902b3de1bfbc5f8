"""What was measured, and how it differs from what was asked."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, NamedTuple, Self

from kernelfeed.catalog import gpus
from kernelfeed.catalog.search import vocabulary
from kernelfeed.catalog.search.names import Names
from kernelfeed.catalog.search.question import Term
from kernelfeed.catalog.search.vocabulary import joined
from kernelfeed.manifests import names as spelled
from kernelfeed.text import counted

Spec = Mapping[str, Any]
# How far each kind of difference takes a result from the question. Only their order matters.
VARIANT, NEIGHBOUR, IN_A_SUITE, CONDITION = 0.5, 1, 1.25, 2
FIXED_SIZE, NO_SUCH_SIZE, COMPUTATION = 2.5, 4, 10
SIZE_FIELDS = ("axis", "shape", "size")
# An fp8 GEMM is no fp32 GEMM for having fp32 scales.
_SCALE = re.compile(r"scale|^sf")
# It picks the random inputs, and is no size.
SEED = "seed"


class Mismatch(NamedTuple):
    field: str
    requested: Any
    observed: Any
    cost: float
    is_size: bool = False


def cost_of(mismatches: Iterable[Mismatch]) -> float:
    return sum(each.cost for each in mismatches)


def distance(mismatches: Iterable[Mismatch]) -> float:
    """Sizes are near by their ratio."""
    return sum(
        abs(math.log(max(each.observed, 1) / max(each.requested, 1)))
        for each in mismatches
        if each.is_size
    )


@dataclass(frozen=True, slots=True)
class Signature:
    constants: Mapping[str, int]
    variables: tuple[str, ...]
    # Each input tensor's dimensions, as numbers or axes.
    shapes: Mapping[str, Sequence[int | str]]
    dtypes: frozenset[str]
    layouts: frozenset[str]

    @classmethod
    def of(cls, spec: Spec) -> Self:
        tensors = {each["name"]: each["tensor"] for each in spec["inputs"] if "tensor" in each}
        data = [tensor for name, tensor in tensors.items() if not _SCALE.search(name)]
        axes = spec["axes"].items()
        return cls(
            constants={name: axis["value"] for name, axis in axes if axis["role"] == "constant"},
            variables=tuple(n for n, axis in axes if axis["role"] == "variable" and n != SEED),
            shapes={name: tuple(tensor["shape"]) for name, tensor in tensors.items()},
            dtypes=frozenset(_dtype(tensor["dtype"]) for tensor in data),
            layouts=frozenset(tensor.get("layout", "row_major") for tensor in data),
        )

    def with_axes_of(self, workload: "Workload") -> Self:
        """A problem that is code declares no axes, so its cases' own stand in."""
        if self.variables or self.constants:
            return self
        return replace(self, variables=tuple(name for name in workload.cases[0] if name != SEED))


def _dtype(name: str) -> str:
    return vocabulary.DTYPES.get(joined(name), joined(name))


@dataclass(frozen=True, slots=True)
class Workload:
    cases: Sequence[Mapping[str, int]]
    # Empty for a suite.
    shapes: Mapping[str, Sequence[int]]
    is_suite: bool

    @classmethod
    def of(cls, spec: Spec) -> Self:
        shapes = {name: tuple(each["shape"]) for name, each in spec.get("tensors", {}).items()}
        return cls([case["axes"] for case in spec.get("cases", [spec])], shapes, "cases" in spec)

    def sizes(self, signature: Signature) -> dict[str, int]:
        """Those that tell a case from the operation's others."""
        axes = {} if self.is_suite else self.cases[0]
        return {n: axes[n] for n in signature.with_axes_of(self).variables if n in axes}

    def summary(self, signature: Signature) -> str:
        if self.is_suite:
            return f"suite of {counted(len(self.cases), 'case')}"
        return ", ".join(f"{n}={size}" for n, size in self.sizes(signature).items()) or "one case"


@dataclass(frozen=True, slots=True)
class Environment:
    gpu: str
    vendor: str
    architecture: str
    cuda: int | None

    @classmethod
    def of(cls, spec: Spec) -> Self:
        hardware, toolkit = spec["hardware"], spec["software"].get("cudaToolkit", "")
        architecture = hardware["architecture"]
        if architecture == "unknown":
            model = gpus.key_of(hardware["product"]).rpartition(" ")[2]
            architecture = spelled.hardware(model.upper()).architecture
        major = re.match(r"[0-9]{1,3}", toolkit)
        return cls(hardware["product"], hardware["vendor"], architecture, major and int(major[0]))

    def mismatches(self, terms: Iterable[Term]) -> list[Mismatch]:
        found = []
        for name, value, _ in terms:
            if name == "gpu" and not any(
                gpus.matches(each, self.gpu, self.architecture) for each in value
            ):
                # An A100 is nearer to an "A100 80GB" than another GPU is.
                is_model = any(gpus.matches(each.split()[0], self.gpu) for each in value if each)
                cost = VARIANT if is_model else CONDITION
                found.append(Mismatch(name, " or ".join(map(str.upper, value)), self.gpu, cost))
            elif name == "arch" and self.architecture not in value:
                found.append(Mismatch(name, " or ".join(value), self.architecture, CONDITION))
            elif name in ("vendor", "cuda") and value != getattr(self, name):
                found.append(Mismatch(name, value, getattr(self, name), CONDITION))
        return found


def type_mismatches(terms: Iterable[Term], names: Names, signature: Signature) -> list[Mismatch]:
    """A name may know more than the signature: packed fp4 is declared as int8."""
    dtypes, found = signature.dtypes | names.dtypes, []
    for name, value, _ in terms:
        if name == "dtype" and not any(_is_a(each, value) for each in dtypes):
            floats = sorted(each for each in dtypes if not each.startswith(("int", "bool")))
            found.append(Mismatch(name, value, ", ".join(floats or sorted(dtypes)), CONDITION))
        elif name == "layout" and value not in signature.layouts:
            found.append(Mismatch(name, value, ", ".join(sorted(signature.layouts)), CONDITION))
    return found


def _is_a(dtype: str, asked: str) -> bool:
    return dtype == asked or asked in vocabulary.WIDER_DTYPES.get(dtype, ())


@lru_cache(maxsize=4096)
def axis_called(asked: str, axes: tuple[str, ...]) -> str | None:
    """The operation's own name for an axis."""
    own, letters = {joined(name): name for name in reversed(axes)}, joined(asked)
    aliases = (name for line in vocabulary.AXES if letters in line for name in line)
    found = next((name for name in (letters, *aliases) if name in own), None)
    found = found or next(iter(get_close_matches(letters, own, 1, 0.85)), None)
    return own[found] if found else None


class Sizes:
    """The sizes that a question asks for, in one operation's terms."""

    def __init__(self, terms: Sequence[Term], names: Names, signature: Signature) -> None:
        self._signature = signature
        self._asked = " ".join(dict.fromkeys(t.typed for t in terms if t.field in SIZE_FIELDS))
        self._shapes = [term.value for term in terms if term.field == "shape"]
        self._fixed: list[Mismatch] = []
        self._axes: dict[str, int] = {}
        known = dict(names.sizes) | dict(signature.constants)
        for asked, size in (term.value for term in terms if term.field == "axis"):
            name = axis_called(asked, (*signature.variables, SEED, *known))
            if name is None:
                self._fixed.append(Mismatch(asked, size, None, NO_SUCH_SIZE))
            elif name in signature.variables or name == SEED:
                self._axes[name] = size
            elif known[name] != size:
                self._fixed.append(Mismatch(name, size, known[name], FIXED_SIZE, True))

        numbers = Counter(term.value for term in terms if term.field == "size")
        numbers -= Counter(signature.constants.values()) | Counter(dict(names.sizes).values())
        self._numbers = Counter(
            {n: count for n, count in numbers.items() if str(n) not in names.words}
        )
        free = [name for name in signature.variables if name not in self._axes]
        if len(free) == self._numbers.total() == 1:
            self._axes[free[0]] = self._numbers.popitem()[0]

    def mismatches(self, workload: Workload) -> list[Mismatch]:
        if not (self._axes or self._shapes or self._numbers):
            return self._fixed
        by_case = [self._of_case(axes, workload.shapes) for axes in workload.cases]
        if len(by_case) == 1 or not any(by_case):
            return self._fixed + by_case[0]
        # A suite's one figure never stands for some of its cases.
        share = f"{by_case.count([]) or 'none'} of the suite's {len(by_case)} cases"
        cost = IN_A_SUITE + min(map(cost_of, by_case))
        return [*self._fixed, Mismatch("workload", self._asked, share, cost)]

    def _of_case(
        self, axes: Mapping[str, int], shapes: Mapping[str, Sequence[int]]
    ) -> list[Mismatch]:
        found = [
            self._mismatch(name, size, axes.get(name))
            for name, size in self._axes.items()
            if axes.get(name) != size
        ]
        for shape in self._shapes:
            found += self._of_shape(shape, {**self._signature.constants, **axes}, shapes)
        if self._numbers:
            sizes = [axes[name] for name in self._signature.variables if name in axes]
            lacking = self._numbers - Counter(sizes)
            found += [Mismatch("size", size, tuple(sizes), FIXED_SIZE) for size in lacking]
        return list(dict.fromkeys(found)) if self._shapes else found

    def _of_shape(
        self, shape: Sequence[int], axes: Mapping[str, int], shapes: Mapping[str, Sequence[int]]
    ) -> list[Mismatch]:
        """By the input that comes nearest. Three sizes may also be a GEMM's M, N and K."""
        inputs = [(dims, shapes.get(name)) for name, dims in self._signature.shapes.items()]
        inputs += [("mnk", None)] if axes.keys() >= set("mnk") else []
        options = []
        for dims, sizes in inputs:
            if len(dims) == len(shape):
                known: Sequence[int | None] = sizes or [
                    axes.get(d) if isinstance(d, str) else d for d in dims
                ]
                triples = zip(dims, shape, known, strict=False)
                options.append([self._mismatch(*each) for each in triples if each[1] != each[2]])
        first = next(iter(shapes.values() or self._signature.shapes.values()), ())
        other_rank = Mismatch("shape", tuple(shape), tuple(first), NO_SUCH_SIZE)
        return min(options, key=cost_of, default=[other_rank])

    def _mismatch(self, axis: int | str, size: int, observed: int | None) -> Mismatch:
        name = axis if isinstance(axis, str) else "shape"
        if observed is None:
            return Mismatch(name, size, None, NO_SUCH_SIZE)
        cost = NEIGHBOUR if name in self._signature.variables else FIXED_SIZE
        return Mismatch(name, size, observed, cost, True)
