"""Consoles, tables and progress."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn
from rich.table import Table
from rich.text import Text

from kernelfeed.text import printable

# In a pipe, nothing is wrapped or cut short.
_PIPE_WIDTH = 1000


def _console(*, stderr: bool) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _PIPE_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


out, err = _console(stderr=False), _console(stderr=True)


def plain(value: object, style: str = "") -> Text:
    if isinstance(value, Text):
        return value
    if isinstance(value, datetime):
        value = f"{value:%Y-%m-%d %H:%M}"
    return Text("–" if value is None else printable(str(value)), style)


def say(text: str = "", style: str = "") -> None:
    out.print(plain(text, style), soft_wrap=True)


def note(text: str) -> None:
    """What is being waited for, which is no part of the output."""
    err.print(plain(text, "dim"), soft_wrap=True)


def warn(text: str) -> None:
    err.print(plain(text, "yellow"), soft_wrap=True)


def complain(text: str) -> None:
    for line in text.split("\n"):
        err.print(plain(line, "red"), soft_wrap=True)


def print_json(value: object, indent: int | None = 2) -> None:
    """ASCII only, so that no character in it can drive a terminal; and at once even in a pipe."""
    print(json.dumps(value, indent=indent, default=str).replace("\x7f", "\\u007f"), flush=True)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A column whose name starts with `>` is aligned right; one with `=` is never wrapped."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in columns:
        table.add_column(
            name.lstrip(">="),
            justify="right" if name[:1] == ">" else "left",
            no_wrap=name[:1] in (">", "="),
            overflow="fold",
        )
    for row in rows:
        table.add_row(*map(plain, row))
    _print_unpadded(table)


def print_facts(facts: Iterable[tuple[str, object]]) -> None:
    """Facts that are None are left out."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in facts:
        if value is not None:
            grid.add_row(plain(name), plain(value))
    _print_unpadded(grid)


def _print_unpadded(table: Table) -> None:
    """In a pipe, one long value would otherwise pad every other line to its length."""
    with out.capture() as drawn:
        out.print(table)
    print(re.sub(r" +$", "", drawn.get(), flags=re.MULTILINE), end="", file=out.file, flush=True)


@contextmanager
def progress(doing: str) -> Iterator[Callable[[int, int | None], None]]:
    """A bar on a terminal, and nothing elsewhere. Call what it gives with done and total."""
    columns = (SpinnerColumn(), TextColumn(doing, markup=False), BarColumn(), MofNCompleteColumn())
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
