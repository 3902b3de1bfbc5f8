"""What compilers made of a solution, kept under the digest of all that went into it.

A build comes from a sandbox, so it is nobody's to trust. It is never unpacked out here, and only
the very same code gets it back.
"""

import os
import platform
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

import orjson

from kernelfeed.harness.machine import Machine
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.problems.bundle import Bundle


def build_key(bundle: Bundle, machine: Machine) -> str:
    """The problem counts too, since some of its code may run beside the solution's."""
    parts = [
        bundle.solution.model_dump(mode="json", include={"spec", "sources"}),
        bundle.definition.model_dump(mode="json"),
        machine.model_dump(mode="json", exclude={"device": True, "driver": True, "gpu": {"uuid"}}),
        [machine.driver.version, platform.python_version()],
    ]
    return digest_bytes(orjson.dumps(parts)).removeprefix("sha256:")


@dataclass(frozen=True)
class BuildCache:
    """A folder that cannot be written costs only the time to build again."""

    folder: Path
    max_bytes: int

    def get(self, key: str) -> bytes:
        with suppress(OSError):
            if self.max_bytes:
                os.utime(file := self.folder / f"{key}.tar")
                return file.read_bytes()
        return b""

    def put(self, key: str, build: bytes) -> None:
        if not 0 < len(build) <= self.max_bytes:
            return
        with suppress(OSError):
            # It holds compiled code that may be private.
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            with NamedTemporaryFile(dir=self.folder, suffix=".tar", delete=False) as partial:
                partial.write(build)
            Path(partial.name).replace(self.folder / f"{key}.tar")
            self._evict()

    def _evict(self) -> None:
        """Those that were used longest ago."""
        files, total = [(file.stat(), file) for file in self.folder.glob("*.tar")], 0
        for status, file in sorted(files, key=lambda each: -each[0].st_mtime_ns):
            if (total := total + status.st_size) > self.max_bytes:
                file.unlink(missing_ok=True)
