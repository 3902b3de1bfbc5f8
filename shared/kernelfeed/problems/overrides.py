"""`--set NAME=VALUE`: a problem at another size, which is then another case."""

import ast
import math
from collections.abc import Iterable, Mapping

from kernelfeed.errors import UsageError
from kernelfeed.problems.definition import Json, Value
from kernelfeed.text import clip

Overrides = Mapping[str, Value]


def parse(pairs: Iterable[str]) -> dict[str, Value]:
    overrides = {}
    for pair in pairs:
        name, _, text = (part.strip() for part in pair.partition("="))
        if not name.isidentifier() or not text:
            raise _refused(f"--set takes NAME=VALUE, not {clip(pair, 80)!r}")
        overrides[name] = _value(name, text)
    return overrides


def _value(name: str, text: str) -> Value:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if text.isidentifier():
        return text
    try:
        value = int(text) if text.isdecimal() else ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        value = None
    if isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list | tuple) and all(type(item) is int for item in value):
        return list(value)
    raise _refused(f"{name} takes a number, a word or a list of sizes, not {clip(text, 80)!r}")


def require_known(overrides: Overrides, known: Iterable[str]) -> None:
    names = list(dict.fromkeys(known))
    if unknown := [name for name in overrides if name not in names]:
        choices = clip(", ".join(names), 400) or "nothing"
        raise _refused(f"The problem has no {clip(unknown[0], 80)} to set. It has {choices}")


def as_workload(parameters: Overrides) -> Json:
    axes = {name: value for name, value in parameters.items() if type(value) is int}
    others = {name: value for name, value in parameters.items() if name not in axes}
    return {"axes": axes} | ({"arguments": others} if others else {})


def distinct(cases: Iterable[Json], *, but_for: str) -> list[Json]:
    """Setting a size can make two cases the same."""
    found: dict[str, Json] = {}
    for case in cases:
        found.setdefault(repr(sorted((k, repr(v)) for k, v in case.items() if k != but_for)), case)
    return list(found.values())


def set_axes(bundle: Json, overrides: Overrides) -> Json:
    """For a definition. Setting a constant axis makes it another operation too."""
    definition, workloads = bundle.get("definition"), bundle.get("workloads")
    axes = definition.get("axes") if isinstance(definition, dict) else None
    if not isinstance(definition, dict) or not isinstance(axes, dict):
        return bundle
    kinds = {name: axis.get("type") for name, axis in axes.items() if isinstance(axis, dict)}
    require_known(overrides, (name for name, kind in kinds.items() if kind != "expr"))
    if odd := [name for name, value in overrides.items() if type(value) is not int]:
        raise _refused(f"The axis {odd[0]} takes a whole number")
    fixed = {n: axes[n] | {"value": v} for n, v in overrides.items() if kinds[n] == "const"}

    def resized(case: Json) -> Json:
        own = case.get("axes") if isinstance(case.get("axes"), dict) else {}
        sizes = {n: v for n, v in overrides.items() if n not in fixed or n in (own or {})}
        return case | {"uuid": None, "axes": (own or {}) | sizes}

    return bundle | {
        "definition": definition | {"axes": axes | fixed},
        "workloads": distinct(map(resized, workloads or ()), but_for="uuid"),
    }


def _refused(cause: str) -> UsageError:
    return UsageError("BAD_OVERRIDE", f"{cause}.")
