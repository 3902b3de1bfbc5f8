"""The metrics that can be ranked: which way is better, and the one unit that each is kept in."""

from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple


class Scale(NamedTuple):
    unit: str
    # How many of `unit` each spelling is.
    factors: dict[str, str]
    higher_is_better: bool
    # The best value that any hardware could give.
    limit: float | None = None


def _rates(factors: dict[str, str]) -> dict[str, str]:
    endings = ("s", "ps", "_s", "_per_s", "_per_sec", "_per_second")
    return {name + ending: factor for name, factor in factors.items() for ending in endings}


# Launching an empty kernel takes several times as long.
SHORTEST_NS = 100
# Over twice the L2 bandwidth of a B200 or an MI300X. A GB/s is a byte each nanosecond.
FASTEST_GB_S = 50_000

_NS = Scale("ns", {"ns": "1", "us": "1e3", "ms": "1e6", "s": "1e9"}, False, SHORTEST_NS)
# GPU MODE's published keys name seconds.
_SECONDS = Scale(
    "s", {"ns": "1e-9", "us": "1e-6", "ms": "1e-3", "s": "1"}, False, SHORTEST_NS / 1e9
)
_FLOPS = Scale(
    "tflops",
    _rates({"flop": "1e-12", "gflop": "1e-3", "tflop": "1", "pflop": "1e3"}),
    True,
    100_000,
)
_BANDWIDTH = Scale(
    "gb_s", _rates({"mb": "1e-3", "gb": "1", "gib": "1.073741824", "tb": "1e3"}), True, FASTEST_GB_S
)
_TOKENS = Scale("tokens_s", _rates({"tokens": "1"}), True)
_BYTES = Scale(
    "bytes",
    {"bytes": "1", "kb": "1e3", "mb": "1e6", "gb": "1e9"}
    | {"kib": str(2**10), "mib": str(2**20), "gib": str(2**30)},
    False,
)
_SCALES = {
    **dict.fromkeys(("latency", "time", "runtime", "duration"), (_NS,)),
    "score": (_SECONDS,),
    "throughput": (_FLOPS, _BANDWIDTH, _TOKENS),
    "bandwidth": (_BANDWIDTH,),
    **dict.fromkeys(("memory", "peak_memory"), (_BYTES,)),
    "speedup": (Scale("x", {"x": "1", "ratio": "1"}, True),),
}


@lru_cache(maxsize=256)
def scale_of(metric: str, unit: str) -> Scale | None:
    return next((scale for scale in _SCALES.get(metric, ()) if unit in scale.factors), None)


def in_usual_unit(metric: str, unit: str, value: float) -> tuple[str, float]:
    """In decimal, so that 0.1 ms and 100 us tie. What is unknown stays as it is."""
    scale = scale_of(metric, unit)
    if scale is None or scale.unit == unit:
        return unit, value
    converted = float(Decimal(repr(value)) * Decimal(scale.factors[unit]))
    return (scale.unit, converted) if abs(converted) < float("inf") else (unit, value)


def ranking_value(metric: str, unit: str, value: float) -> float:
    """Negated where higher is better, so that lower always wins. It is its own inverse."""
    scale = scale_of(metric, unit)
    return -value if scale and scale.higher_is_better else value


def higher_is_better(metric: str) -> bool:
    """By a metric's name, or by a group's `metric:statistic:unit`."""
    return any(scale.higher_is_better for scale in _SCALES.get(metric.partition(":")[0], ()))
