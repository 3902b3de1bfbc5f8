"""Results that cannot be true. The bounds are loose, since to hold a run is to doubt its author."""

import math
import re
from collections.abc import Mapping
from datetime import datetime, timedelta

from kernelfeed.catalog.metrics import FASTEST_GB_S, scale_of
from kernelfeed.manifests import WorkloadCase
from kernelfeed.manifests.operation import Argument, Signature
from kernelfeed.problems.expressions import resolve_axes
from kernelfeed.sources.mapped import Candidate
from kernelfeed.text import NANOSECONDS, format_measurement

# A time without a zone is read as UTC, though it may be local.
_LATEST_ZONE = timedelta(days=1)
# CUDA's. A clock that was never set says 1970 or 2000, and would head every record history.
_FIRST_YEAR = 2006
_BITS = re.compile(r"\d+")
_WORKLOADS_REMEMBERED = 4096
_least_bytes_by_workload: dict[str, float] = {}


def doubt_about(candidate: Candidate, now: datetime) -> str | None:
    status, primary, _, observed_at = candidate.observed
    if observed_at - now > _LATEST_ZONE:
        return f"It is dated {observed_at.date()}, which was in the future when it arrived."
    if status != "passed" or primary is None:
        return None
    if observed_at.year < _FIRST_YEAR:
        return f"It is dated {observed_at.date()}, before there were GPU kernels to time."
    value, unit = primary.value, primary.unit
    if (scale := scale_of(primary.metric, unit)) is None:
        return None
    beyond = scale.limit and (
        value > scale.limit if scale.higher_is_better else value < scale.limit
    )
    if value <= 0 or beyond:
        return f"No hardware gives a {primary.metric} of {format_measurement(value, unit)}."
    if unit in NANOSECONDS and (moved := _least_bytes(candidate)) > (
        FASTEST_GB_S * value * NANOSECONDS[unit]
    ):
        return f"No hardware moves {moved:,.0f} bytes in {format_measurement(value, unit)}."
    return None


def _least_bytes(candidate: Candidate) -> float:
    """That its kernel must move, in the smallest of its cases."""
    known, digest = _least_bytes_by_workload, candidate.workload.digest
    if digest not in known:
        workload, signature = candidate.workload.manifest, candidate.operation.manifest.spec
        cases = [workload.spec] if isinstance(workload, WorkloadCase) else workload.spec.cases
        if len(known) >= _WORKLOADS_REMEMBERED:
            known.clear()
        try:
            known[digest] = min(_least_bytes_in(signature, case.axes) for case in cases)
        except (ValueError, KeyError, OverflowError):
            known[digest] = 0
    return known[digest]


def _least_bytes_in(signature: Signature, given: Mapping[str, int]) -> float:
    """One tensor's worth, and a small one's: an output may be a view, or a cache updated in place.

    Weights and biases, which have fewer dimensions than the data, are left out. Where an input
    holds indices, no tensor need be touched in full.
    """
    fixed = {name: axis.value for name, axis in signature.axes.items() if axis.value is not None}
    derived = {
        name: axis.expression
        for name, axis in signature.axes.items()
        if axis.expression and name not in given
    }
    axes = resolve_axes(fixed | dict(given), derived)
    inputs = [(argument, each) for argument in signature.inputs if (each := argument.tensor)]
    if not inputs:
        return 0
    indexed = any(tensor.dtype in ("int32", "int64") for _, tensor in inputs)
    dimensions = 0 if indexed else max(len(tensor.shape) for _, tensor in inputs)
    data = [argument for argument, tensor in inputs if len(tensor.shape) >= dimensions]
    return min(_bytes_of(argument, axes) for argument in (*data, *signature.outputs))


def _bytes_of(argument: Argument, axes: Mapping[str, int]) -> float:
    if (tensor := argument.tensor) is None:
        return 0
    bits = _BITS.search(tensor.dtype)
    sizes = (axes[size] if isinstance(size, str) else size for size in tensor.shape)
    return math.prod(sizes) * (min(int(bits[0]), 128) if bits else 1) / 8
