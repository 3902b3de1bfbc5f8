"""bubblewrap for a machine that has none: `up` fetches it, and every worker there then finds it."""

import os
import shutil

from kernelfeed.errors import KernelfeedError
from kernelfeed_cli.embedded import programs

_PACKAGE = ("bubblewrap", "0")


def fetch_if_missing() -> None:
    if _at_hand():
        return
    try:
        programs.from_conda_forge(*_PACKAGE)
    except KernelfeedError:
        raise KernelfeedError(
            "NO_SANDBOX", "bubblewrap is missing, and conda-forge did not supply it. Install it."
        ) from None


def use_fetched() -> None:
    if not _at_hand() and (folder := programs.fetched(*_PACKAGE)):
        os.environ["KERNELFEED_BWRAP"] = str(folder / "bwrap")


def _at_hand() -> bool:
    installed = not programs.only_conda() and shutil.which("bwrap")
    return bool(os.environ.get("KERNELFEED_BWRAP") or installed)
