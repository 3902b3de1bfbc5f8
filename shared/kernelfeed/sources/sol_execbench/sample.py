"""The sample that an empty catalog starts with, read as the leaderboard would have served it."""

import tomllib
from collections.abc import AsyncGenerator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from kernelfeed.sources.items import Records, Scrape, ScrapeItem
from kernelfeed.sources.sol_execbench import responses

ORIGIN = "Kernelfeed's sample of NVIDIA SOL-ExecBench"
_COUNTED = {"submission_mode": "release", "status": "COMPLETED", "is_correct": True}


def scrape() -> Scrape:
    return Scrape(responses.SOURCE, ORIGIN, ORIGIN, _read(), partial=True)


async def _read() -> AsyncGenerator[ScrapeItem, None]:
    sample = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    for kernel in sample["kernel"]:
        shared = _COUNTED | {"kernel_id": kernel["id"], "gpu_type": sample["gpu"]}
        rows = [dict(zip(sample["result_columns"], row, strict=True)) for row in kernel["results"]]
        yield Records(
            responses.LIST_FORMAT,
            responses.list_of(str(kernel["id"])),
            ORIGIN,
            datetime.now(UTC),
            responses.context(_definition(kernel)),
            [responses.list_record(row | shared) for row in rows],
        )


def _definition(kernel: dict[str, Any]) -> dict[str, Any]:
    constants, variables = kernel["constants"], kernel["variables"]
    axes: dict[str, Any] = {name: {"type": "var"} for name in variables}
    axes |= {name: {"type": "const", "value": value} for name, value in constants.items()}
    axes |= {name: {"type": "expr", "expression": e} for name, e in kernel["derived"].items()}
    fixed = constants | kernel.get("derived_values", {})
    return {
        "id": kernel["id"],
        "name": kernel["name"],
        "tags": [kernel["family"]],
        "axes": axes,
        "inputs": _arguments(kernel["inputs"]),
        "outputs": _arguments(kernel["outputs"]),
        "baseline_latency_ms": kernel["bound_ms"],
        "workloads": [
            {"axes": fixed | dict(zip(variables, sizes, strict=True)), "sol_ms": bound}
            for *sizes, bound in kernel["cases"]
        ],
    }


def _arguments(rows: list[list[str]]) -> dict[str, Any]:
    return {name: {"dtype": dtype, "shape": shape or None} for name, dtype, *shape in rows}
