"""A made-up kernel and its rows, in the shapes of SOL-ExecBench's API."""

from datetime import datetime, timedelta


def kernel(kernel_id=1, **changes):
    return {
        "id": kernel_id,
        "name": f"{kernel_id:03}_scaled_rmsnorm",
        "gpu_types": ["B200"],
        "tags": ["L1", "normalization"],
        "axes": {"rows": {"type": "var"}, "width": {"type": "const", "value": 64 * kernel_id}},
        "inputs": {
            "x": {"shape": ["rows", "width"], "dtype": "bfloat16"},
            "eps": {"shape": None, "dtype": "float32"},
        },
        "outputs": {"y": {"shape": ["rows", "width"], "dtype": "bfloat16"}},
        "baseline": "def run(x, eps): ...  # not ours to pass on",
        "baseline_latency_ms": 0.002,
        "sol_is_dummy": False,
        "workloads": [
            {"axes": {"rows": 8}, "baseline_latency_ms": 0.01, "sol_ms": 0.001},
            {"axes": {"rows": 512}, "baseline_latency_ms": 0.04, "sol_ms": 0.004},
        ],
    } | changes


def _moment(submission):
    return (datetime(2026, 5, 1) + timedelta(minutes=submission)).isoformat()  # noqa: DTZ001


def row(submission, latency_ms, username=None, **changes):
    """A row of the list. A higher id finished later."""
    return {
        "id": submission,
        "username": username or f"user-{submission}",
        "submission_mode": "release",
        "status": "COMPLETED",
        "is_correct": True,
        "sol_score": 0.5,
        "latency_ms": latency_ms,
        "avg_speedup": 1.25,
        "fast_1_count": 2,
        "fast_1_total": 2,
        "gpu_type": "B200",
        "worker_id": "worker-1",
        "evaluation_stack_version": "v1.1",
        "is_disqualified": False,
        "submitted_at": _moment(submission - 1),
        "finished_at": _moment(submission),
    } | changes


def board_row(submission, latency_ms, username=None, **changes):
    return {
        "rank": 1,
        "submission_id": submission,
        "username": username or f"user-{submission}",
        "sol_score": 0.5,
        "latency_ms": latency_ms,
        "avg_speedup": 1.3,
        "submitted_at": _moment(submission - 1),
    } | changes
