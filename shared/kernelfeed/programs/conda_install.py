"""Run as a process of its own: install one conda-forge package, then write a marker."""

import asyncio
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def _install(prefix: Path, spec: str) -> None:
    records = await solve(["conda-forge"], [spec], virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


if __name__ == "__main__":
    prefix, spec, marker = sys.argv[1:]
    asyncio.run(_install(Path(prefix), spec))
    Path(prefix, marker).touch()
