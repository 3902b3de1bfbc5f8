from contextlib import suppress
from pathlib import Path

import psutil
from platformdirs import user_cache_path
from pydantic import Field

from kernelfeed.harness.build_cache import BuildCache
from kernelfeed.harness.sandbox.limits import Limits
from kernelfeed.infra.settings import Seconds, Settings

# For each of a job's two sandboxes. The worker itself holds no tensors.
_SHARE = 0.45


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
        "By default, 45% of the container's limit, or of the machine's memory.",
    )

    build_cache_dir: Path | None = Field(
        None, description="Where builds are kept. By default, in the user's cache folder."
    )
    build_cache_mb: int = Field(2048, ge=0, description="MiB of builds to keep; 0 keeps none.")

    def build_cache(self) -> BuildCache:
        folder = self.build_cache_dir or user_cache_path("kernelfeed") / "builds"
        return BuildCache(folder, self.build_cache_mb << 20)

    def limits(self) -> Limits:
        megabytes = self.kernel_memory_mb or int(available_memory() * _SHARE) >> 20
        return Limits(
            memory_bytes=megabytes << 20,
            call_seconds=self.call_timeout,
            build_seconds=self.build_timeout,
            job_seconds=self.job_timeout,
        )


def available_memory(root: Path = Path("/")) -> int:
    """The machine's, or the lowest limit of this process's control group and those above it."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
            # A container may see its own group at the top, whatever path it is told.
            for folder in (path := Path(group.lstrip("/")), *path.parents):
                with suppress(OSError, ValueError):
                    limits.append(int((root / "sys/fs/cgroup" / mount / folder / name).read_text()))
    return min(limits)
