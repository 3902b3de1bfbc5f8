"""Other people's code, highlighted, and the difference between two kernels."""

from collections.abc import Mapping
from difflib import unified_diff
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from kernelfeed.catalog.code_access import read_artifact
from kernelfeed.infra.database import Executor
from kernelfeed.models.keys import ApiKey
from kernelfeed.problems.bundle import Bundle
from kernelfeed.text import printable_lines

# In characters, of all the files of one page.
MAX_HIGHLIGHTED, MAX_SHOWN = 64 << 10, 512 << 10
# Comparing takes time by the square of this.
MAX_COMPARED_LINES = 4000
# Some of a lexer's patterns take time by the square of a line's length.
_LONGEST_LINE = 400
_LEXERS = {".py": "python"} | dict.fromkeys(
    (".cu", ".cuh", ".hip", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp"), "cuda"
)
Files = Mapping[str, str]


class Listing(NamedTuple):
    path: str
    lines: list[Markup]
    is_whole: bool


class Change(NamedTuple):
    # `added`, `removed`, `place` or nothing.
    kind: str
    text: str


async def files_of(database: Executor, bundle: str, reader: ApiKey | None) -> Files:
    """By path, with the entry point first. Raises `NotFoundError` unless they may be read."""
    _, body = await read_artifact(database, bundle, reader)
    solution = Bundle.model_validate_json(body).solution
    entry = solution.spec.entry_point.partition("::")[0]
    return {f.path: f.content for f in sorted(solution.sources, key=lambda f: f.path != entry)}


def listings_of(files: Files) -> list[Listing]:
    found, used = [], 0
    for path, content in files.items():
        text = _as_shown(content[: max(MAX_SHOWN - used, 0)])
        lexer = _LEXERS.get(PurePosixPath(path).suffix.lower())
        # At a line's end, so that the rest follows on plainly.
        coloured = text[: text.rfind("\n", 0, max(MAX_HIGHLIGHTED - used, 0)) + 1] if lexer else ""
        if any(len(line) > _LONGEST_LINE for line in coloured.split("\n")):
            coloured = ""
        plain = [escape(line) for line in text[len(coloured) :].split("\n")[:-1]]
        lines = [*(_highlighted(coloured, lexer) if coloured else ()), *plain]
        found.append(Listing(path, lines, used + len(content) <= MAX_SHOWN))
        used += len(content)
    return found


def _as_shown(text: str) -> str:
    text = printable_lines(text).replace("\r\n", "\n").replace("\r", "\n")
    return text if text.endswith("\n") or not text else text + "\n"


@lru_cache(maxsize=64)
def _highlighted(text: str, lexer: str) -> tuple[Markup, ...]:
    html = highlight(text, get_lexer_by_name(lexer, stripnl=False), HtmlFormatter(nowrap=True))
    return tuple(map(Markup, html.split("\n")[:-1]))


def changes_between(old: Files, new: Files) -> dict[str, list[Change] | None]:
    """By path, for the files that differ. None for one that is too long to compare."""
    if len(old) == len(new) == 1:
        old = dict(zip(new, old.values(), strict=True))
    changes: dict[str, list[Change] | None] = {}
    room = MAX_COMPARED_LINES
    for path in dict.fromkeys([*new, *old]):
        if old.get(path) == new.get(path):
            continue
        before, after = (_as_shown(files.get(path, "")).split("\n")[:-1] for files in (old, new))
        lines = max(len(before), len(after))
        is_short = lines <= room and sum(map(len, before + after)) <= 2 * MAX_SHOWN
        changes[path] = _changes(before, after) if is_short else None
        room -= lines if is_short else 0
    return changes


def _changes(before: list[str], after: list[str]) -> list[Change]:
    kinds = {"+": "added", "-": "removed", "@": "place"}
    lines = list(unified_diff(before, after, lineterm=""))[2:]
    return [Change(kinds.get(line[0], ""), line) for line in lines]
