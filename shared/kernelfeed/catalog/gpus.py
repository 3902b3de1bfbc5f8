"""What a GPU's name means, for routing, verdicts, lists and event filters alike."""

import re
from functools import lru_cache
from typing import NamedTuple

from kernelfeed.manifests import names

_WORD = re.compile(r"[^\W_]+")
# Drivers add these to a product's name, and leaderboards leave them out.
_VARIANT = re.compile(r"\d+gb|hbm\d?e?|sxm\d?")
# It stands for any processor, though few have the word in their name.
CPU = "cpu"
_CPU_NAME = re.compile(r"\b(cpu|processor|xeon|epyc|ryzen|intel r core|neoverse)\b")
_CPU_ARCHITECTURES = ("x86_64", "aarch64", "ppc64le", "riscv64")


class _Name(NamedTuple):
    model: tuple[str, ...]
    variants: frozenset[str]


def matches(wanted: str, product: str, architecture: str = "") -> bool:
    """A model's last words will do, and a variant counts only where it is asked for.

    `h100` is an `NVIDIA H100 80GB HBM3`, but neither a GH100 nor an `NVIDIA H100 PCIe`.
    """
    asked, key = _parse(wanted), key_of(wanted)
    is_it = key in keys_of(product) or (key == CPU and architecture in _CPU_ARCHITECTURES)
    return any(asked) and is_it and asked.variants <= _parse(product).variants


def same_product(claimed: str, measured: str) -> bool:
    """For a verdict, where a part of the model's name is not enough."""
    return matches(claimed, measured) and _in_full(claimed) == _in_full(measured)


def key_of(wanted: str) -> str:
    """It is among the `keys_of` each product that matches, so that an index can find those."""
    return " ".join(_parse(wanted).model)


@lru_cache(maxsize=1024)
def keys_of(product: str) -> tuple[str, ...]:
    model = _in_full(product)
    endings = tuple(" ".join(model[first:]) for first in range(len(model) + 1))
    return (*endings, CPU) if CPU not in endings and _CPU_NAME.search(endings[0]) else endings


def hardware_slug(product: str) -> str:
    """`H100`, `NVIDIA H100` and `NVIDIA H100 80GB HBM3` are all `nvidia-h100`."""
    return names.kebab(" ".join(_in_full(product)))


def _in_full(product: str) -> tuple[str, ...]:
    """Sources leave the vendor out of the best-known names."""
    model = _parse(product).model
    known = names.hardware("_".join(model).upper())
    return model if known.architecture == "unknown" else _parse(known.product).model


@lru_cache(maxsize=1024)
def _parse(name: str) -> _Name:
    words = _WORD.findall(name.casefold())
    variants = frozenset(filter(_VARIANT.fullmatch, words))
    return _Name(tuple(word for word in words if word not in variants), variants)
