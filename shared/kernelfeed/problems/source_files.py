"""SOL-ExecBench lets a solution leave its sources on disk, beside it."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from kernelfeed.files.decoding import UnreadableError, read_text
from kernelfeed.files.parsed import encoding_fault
from kernelfeed.text import clip


def sources_on_disk(solution: dict[str, Any]) -> list[dict[str, Any]]:
    """Those that have a path and no content. What is misshapen is left for validation."""
    sources = solution.get("sources")
    return [
        source
        for source in (sources if isinstance(sources, list) else ())
        if isinstance(source, dict)
        and isinstance(source.get("path"), str)
        and source.get("content") is None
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
        name, pieces = clip(source["path"], 100), []
        try:
            for piece in read_text(_file_of(source["path"], folder)):
                check_size(size := size + len(piece))
                pieces.append(piece)
        except UnreadableError as error:
            raise ValueError(f"{name}: {error}") from None
        source["content"] = "".join(pieces)
        if fault := encoding_fault(source["content"], 1):
            raise ValueError(f"{name}, line {fault.line}: {fault.cause}")


def _file_of(name: str, folder: Path) -> Path:
    try:
        file = (folder / name).resolve()
        inside, found = file.is_relative_to(folder.resolve()), file.is_file()
    except (OSError, ValueError, RuntimeError):
        # A name that is too long or holds NUL, or a link to itself.
        inside, found = True, False
    if not inside:
        raise UnreadableError("it leaves the solution's folder")
    if not found:
        raise UnreadableError("it has no content, and is no file beside the solution")
    return file
