"""The documents in a file of JSON, JSON lines or YAML, and the files of a folder that hold some."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from kernelfeed.files.decoding import UnreadableError, read_text
from kernelfeed.files.json_documents import json_documents
from kernelfeed.files.parsed import MAX_FAULTS_IN_A_ROW, Document, Fault

__all__ = ["Document", "Fault", "data_suffix", "read_documents"]

_JSON_SUFFIXES, _YAML_SUFFIXES = (".json", ".jsonl", ".ndjson"), (".yaml", ".yml")
_COMPRESSED = re.compile(r"\.(gz|gzip|zst|zstd|xz|bz2)$")
_JSON_START = re.compile(r'[\s\[]*\{\s*"')
_JSON_LINE = re.compile(r'^\{\s*"', re.MULTILINE)
_YAML_START = re.compile(r"^(---|[\w-]+:)\s", re.MULTILINE)
_HEAD = 64 << 10

_NEVER_DATA = {"__MACOSX", "__pycache__", "node_modules", "site-packages"}


def data_suffix(path: Path) -> str | None:
    """`.jsonl` for `a.JSONL.gz`; None for a name that promises neither JSON nor YAML."""
    suffix = Path(_COMPRESSED.sub("", path.name.lower())).suffix
    return suffix if suffix in _JSON_SUFFIXES + _YAML_SUFFIXES else None


def read_documents(
    path: Path, on_read: Callable[[int], None] = lambda _: None
) -> Iterator[Document | Fault]:
    """Each document in turn, or why it cannot be read. It raises nothing, whatever the file is.

    An array of objects stands for its items. `on_read` is told how many bytes have been read.
    """
    pieces, head, error = read_text(path, on_read), "", None
    try:
        while len(head) < _HEAD and (piece := next(pieces, None)) is not None:
            head += piece
    except UnreadableError as caught:
        error = caught

    def whole() -> Iterator[str]:
        yield head
        if error:
            raise error
        yield from pieces

    parse = json_documents if _is_json(head[:_HEAD], data_suffix(path)) else _yaml_documents
    faults = 0
    for found in parse(whole()):
        faults = faults + 1 if isinstance(found, Fault) else 0
        if faults > MAX_FAULTS_IN_A_ROW:
            cause = f"reading stopped, after {MAX_FAULTS_IN_A_ROW:,} faults in a row"
            yield Fault(cause, found.line, fatal=True)
            return
        yield found


def _yaml_documents(pieces: Iterator[str]) -> Iterator[Document | Fault]:
    # Most imports hold no YAML, and start sooner without its library.
    from kernelfeed.files.yaml_documents import yaml_documents

    return yaml_documents(pieces)


def _is_json(head: str, suffix: str | None) -> bool:
    """The content decides. The name only settles what a damaged start leaves in doubt."""
    if _JSON_START.match(head):
        return True
    if suffix in _YAML_SUFFIXES:
        return False
    if _JSON_LINE.search(head) or head.lstrip().startswith(("{", "[")):
        return True
    return suffix in _JSON_SUFFIXES and not _YAML_START.search(head)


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
