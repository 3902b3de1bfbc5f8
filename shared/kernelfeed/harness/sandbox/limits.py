from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """For one sandbox, but for `job_seconds`, which is for all of a job."""

    memory_bytes: int
    call_seconds: float
    build_seconds: float
    job_seconds: float
    processes: int = 64
    threads: int = 512
    output_bytes: int = 8 << 20
    scratch_bytes: int = 2 << 30
