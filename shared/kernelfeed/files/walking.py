"""Finding the files of a folder that may hold data."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from kernelfeed.files.documents import data_suffix

_NEVER_DATA = {"__MACOSX", "__pycache__", "node_modules", "site-packages"}


def data_files(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """Those named as JSON or YAML, in order. Hidden files and editors' copies are left out."""
    visited: set[Path] = set()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in _NEVER_DATA)
        for name in sorted(names):
            path = Path(parent, name)
            if name[0] not in ".~#" and data_suffix(path) and path.is_file():
                yield path
