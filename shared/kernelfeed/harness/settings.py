from pathlib import Path

import psutil
from pydantic import Field

from kernelfeed.harness.sandbox.limits import Limits
from kernelfeed.infra.settings import Seconds, Settings


class HarnessSettings(Settings):
    bwrap: Path | None = Field(None, description="The bubblewrap program, if it is not on PATH.")
    call_timeout: Seconds = Field(
        120, description="Seconds for a kernel or a reference to load, or to answer one call."
    )
    build_timeout: Seconds = Field(900, description="Seconds for a CUDA solution to build.")
    job_timeout: Seconds = Field(3600, description="Seconds for all the cases of one rerun.")
    kernel_memory_mb: int | None = Field(
        None,
        gt=0,
        description="MiB of host memory for a kernel, and as much for its reference. "
        "By default, a third of the machine's.",
    )

    def limits(self) -> Limits:
        megabytes = self.kernel_memory_mb or psutil.virtual_memory().total // 3 >> 20
        return Limits(
            memory_bytes=megabytes << 20,
            call_seconds=self.call_timeout,
            build_seconds=self.build_timeout,
            job_seconds=self.job_timeout,
        )
