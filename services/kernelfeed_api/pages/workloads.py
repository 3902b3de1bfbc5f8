"""Workloads in brief. A workload is a suite of cases, or is one case itself."""

from collections.abc import Iterable, Mapping
from typing import Any

from kernelfeed.text import counted

Spec = Mapping[str, Any]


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
