"""Reading the code that a solution names, from its own folder and nowhere else."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from kernelfeed.files.decoding import UnreadableError, read_text
from kernelfeed.files.parsed import encoding_fault
from kernelfeed.text import clip


def sources_on_disk(solution: dict[str, Any], folder: Path) -> list[dict[str, Any]]:
    """Those that have a path and no content. What is misshapen is left for validation.

    An empty content counts as none if there is such a file: an `__init__.py` may really be empty.
    """
    sources = solution.get("sources")
    return [
        source
        for source in (sources if isinstance(sources, list) else ())
        if isinstance(source, dict)
        and isinstance(source.get("path"), str)
        and (
            source.get("content") is None
            or (source["content"] == "" and resolved(folder, source["path"]))
        )
    ]


def leaves_its_folder(name: str) -> bool:
    path = PurePosixPath(name)
    return path.is_absolute() or ".." in path.parts


def fill_sources(
    sources: list[dict[str, Any]], folder: Path, check_size: Callable[[int], None]
) -> None:
    """Gives each its `content`. `check_size` is told how many characters have been read in all.

    Raises `ValueError` with a clause that names the file.
    """
    size = 0
    for source in sources:
        name, file = clip(source["path"], 100), resolved(folder, source["path"])
        if leaves_its_folder(source["path"]) or (file and folder.resolve() not in file.parents):
            raise ValueError(f"{name}: it leaves the solution's folder")
        if file is None:
            raise ValueError(f"{name}: it has no content, and is no file beside the solution")
        source["content"] = text_of(file, name, check_size, size)
        size += len(source["content"])


def text_of(file: Path, name: str, check_size: Callable[[int], None], size: int = 0) -> str:
    """Raises `ValueError` with a clause that starts with `name`. `size` is what came before."""
    pieces = []
    try:
        for piece in read_text(file):
            check_size(size := size + len(piece))
            pieces.append(piece)
    except UnreadableError as error:
        raise ValueError(f"{name}: {error}") from None
    if fault := encoding_fault(text := "".join(pieces), 1):
        raise ValueError(f"{name}, line {fault.line}: {fault.cause}")
    return text


def resolved(folder: Path, name: str) -> Path | None:
    """Where the name leads, through any links, if that is a file."""
    try:
        file = (folder / name).resolve()
        return file if file.is_file() else None
    except (OSError, ValueError, RuntimeError):
        # A name that is too long or holds NUL, or a link to itself.
        return None
