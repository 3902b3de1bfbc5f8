"""Manifests as labelled facts. They are walked, not listed, so that no field can be left out."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from kernelfeed.display.labels import duration, number, statistic_name
from kernelfeed.text import NANOSECONDS, counted, format_measurement

Facts = list[tuple[str, str]]
_LABELS = {
    "cudaToolkit": "CUDA toolkit",
    "eccEnabled": "ECC",
    "memoryBytes": "memory",
    "powerLimitWatts": "power limit",
    "nanPolicy": "NaN policy",
    "mad": "MAD",
    "p05": "5th percentile",
    "p95": "95th percentile",
}
_UNITS = {
    "memoryBytes": lambda value: f"{value / 2**30:,.1f} GiB",
    "powerLimitWatts": lambda value: f"{number(value)} W",
    "warmupDuration": duration,
}
Spec = Mapping[str, Any]


def facts_of(fields: Mapping[str, Any]) -> Facts:
    return list(_walk(fields, ""))


def _walk(fields: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        if name in ("libraries", "environmentVariables"):
            # These names are the source's, and so are not ours to respell.
            yield from value.items()
        elif isinstance(value, dict) and "name" in value:
            rest = {key: v for key, v in value.items() if key not in ("name", "version")}
            yield _label(name), " ".join(filter(None, (value["name"], value.get("version"))))
            yield from _walk(rest, f"{_label(name)} ")
        elif isinstance(value, dict):
            yield from _walk(value, f"{_label(name)} ")
        else:
            yield prefix + _label(name), _UNITS.get(name, _plain)(value)


def _label(name: str) -> str:
    return _LABELS.get(name) or re.sub("[A-Z]", lambda capital: f" {capital[0].lower()}", name)


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if isinstance(value, str) else number(value)


def protocol_facts(spec: Mapping[str, Any]) -> Facts:
    """Its notes on comparability are a paragraph, which the page sets apart."""
    family = spec.get("comparability", {}).get("family")
    return [
        *facts_of({"harness": spec["harness"]} | spec["measurement"]),
        *facts_of(spec.get("correctness", {})),
        *facts_of(spec.get("devicePolicy", {})),
        *([("comparability family", family)] if family else []),
    ]


def environment_facts(spec: Mapping[str, Any]) -> Facts:
    rest = dict(spec["hardware"])
    product, architecture = rest.pop("product"), rest.pop("architecture")
    if rest["vendor"] in product.lower():
        del rest["vendor"]
    rest |= spec["software"] | spec.get("settings", {})
    if "imageDigest" in spec:
        rest["image"] = spec["imageDigest"]
    device = product if architecture == "unknown" else f"{product} ({architecture})"
    return [("hardware", device), *facts_of(rest)]


def measurement_facts(spec: Mapping[str, Any], statistic: str | None) -> Facts:
    """`statistic` is what the primary one is truly called."""
    facts, timing = [], spec.get("timing", {})
    latency = timing.get("latencyNs", {})
    for name in ("median", "mean", "minimum", "p05", "p95", "maximum", "mad"):
        if name in latency:
            label = statistic if name == timing["primaryStatistic"] else _label(name)
            facts.append((f"latency · {label}", duration(latency[name])))
    if interval := latency.get("confidence95"):
        facts.append(("latency · 95% interval", " to ".join(map(duration, sorted(interval)))))
    if "samples" in timing:
        facts.append(("samples", number(timing["samples"])))
    for each in spec.get("measurements", []):
        label = f"{each['metric']} · {statistic_name(each['statistic'])}".replace("_", " ")
        facts.append((label, format_measurement(each["value"], each["unit"])))
    return facts


def source_figures(spec: Mapping[str, Any]) -> list[str]:
    """SOL 0.5694, 1.25× reference, 16/16 cases faster, and then any others by their own names."""
    metrics = dict(spec.get("sourceNative", {}).get("metrics", {}))
    figures = []
    if "sol_score" in metrics:
        figures.append(f"SOL {metrics.pop('sol_score'):.4f}")
    for name in ("avg_speedup", "speedup_factor"):
        if name in metrics:
            figures.append(f"{metrics.pop(name):,.2f}× reference")
    if {"fast_1_count", "fast_1_total"} <= metrics.keys():
        faster, total = metrics.pop("fast_1_count"), metrics.pop("fast_1_total")
        figures.append(f"{number(faster)}/{number(total)} cases faster")
    # It is the primary measurement again.
    metrics.pop("latency_ms", None)
    return figures + [_named_figure(name, value) for name, value in metrics.items()]


def _named_figure(name: str, value: float) -> str:
    *words, last = name.split("_")
    if words and last in NANOSECONDS:
        return " ".join((*words, format_measurement(value, last)))
    return " ".join((*words, last, number(value)))


def summary(workload: Spec, operation: Spec) -> str:
    if "cases" in workload:
        return f"suite of {counted(len(workload['cases']), 'case')}"
    sizes = _variable(workload["axes"], operation)
    return ", ".join(f"{name}={value}" for name, value in sizes.items()) or "one case"


def distinct_cases(workloads: Iterable[Spec], operation: Spec) -> list[dict[str, int]]:
    cases = [case for workload in workloads for case in workload.get("cases", [workload])]
    sizes = {tuple(_variable(case["axes"], operation).items()) for case in cases}
    return [dict(each) for each in sorted(sizes) if each]


def _variable(sizes: Mapping[str, int], operation: Spec) -> dict[str, int]:
    """Some sources repeat the signature's constant and derived axes in every case."""
    fixed = {name for name, axis in operation["axes"].items() if axis["role"] != "variable"}
    return {name: value for name, value in sizes.items() if name not in fixed}


def differences(kind: str, specs: Sequence[Spec]) -> dict[str, list[str]]:
    """By label, each spec's value of the fields in which they differ. `kind` is the condition."""
    readers = {"protocol": protocol_facts, "environment": environment_facts}
    for read in (readers.get(kind, _every_field), _every_field):
        told = [dict(read(spec)) for spec in specs]
        labels = dict.fromkeys(label for facts in told for label in facts)
        values = {label: [facts.get(label, "not given") for facts in told] for label in labels}
        if differing := {label: each for label, each in values.items() if len(set(each)) > 1}:
            return differing
    return {}


def _every_field(value: Any, path: str = "") -> Facts:
    if isinstance(value, dict):
        parts = [(_label(name), part) for name, part in value.items()]
        # Two digests that differ tell a reader nothing.
        parts = [part for part in parts if part[0] != "operation spec digest"]
    elif isinstance(value, list) and any(isinstance(part, dict) for part in value):
        parts = [(str(number), part) for number, part in enumerate(value, 1)]
    else:
        return [(path, str(value) if isinstance(value, list) else _plain(value))]
    return [fact for name, part in parts for fact in _every_field(part, f"{path} {name}".strip())]
