"""`kernelfeed bench` on a terminal: its progress, and its report."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from rich.status import Status
from rich.text import Text

from kernelfeed.benchmarking.running import measure, open_harness
from kernelfeed.benchmarking.selection import Request, select
from kernelfeed.display import bench as display
from kernelfeed.errors import KernelfeedError
from kernelfeed.models.bench import BenchReport
from kernelfeed_cli.views.terminal import complain, err, note, plain, print_json, print_table, say

Form = Literal["text", "json", "markdown"]
_STYLES = {
    "passed": "green",
    "faster": "green",
    "not_judged": "yellow",
    "slower": "yellow",
    "no difference found": "",
}


def once(request: Request, device: str | None, sandbox: str | None, form: Form) -> int:
    selection = select(request)

    async def run(spinner: Status) -> BenchReport:
        with await open_harness(request, selection, device, sandbox) as harness:
            return await measure(harness, request, selection, lambda s: spinner.update(plain(s)))

    with _spinner() as spinner:
        report = asyncio.run(run(spinner))
    _print(report, form)
    return int(not report.passed)


def watch(request: Request, device: str | None, sandbox: str | None, form: Form) -> int:
    from kernelfeed.benchmarking import watching

    def on_progress(step: str) -> None:
        spinner.update(plain(step))
        spinner.start()

    def on_result(result: BenchReport | KernelfeedError) -> None:
        spinner.stop()
        _print(result, form) if isinstance(result, BenchReport) else complain(str(result))
        note("Watching for a save. Ctrl-C stops.")
        note("")

    with _spinner() as spinner, suppress(KeyboardInterrupt):
        asyncio.run(watching.watch(request, device, sandbox, on_progress, on_result))
    return 0


@contextmanager
def _spinner() -> Iterator[Status]:
    # It is drawn seldom, since it shares the cores with what is being timed.
    with err.status("Starting the sandboxes", refresh_per_second=4) as spinner:
        yield spinner


def _print(report: BenchReport, form: Form) -> None:
    if form == "json":
        print_json(report.as_json())
    elif form == "markdown":
        print(display.as_markdown(report), end="")
    else:
        _print_text(report)
    # A pipe that follows --watch must get each report as it comes.
    print(end="", flush=True)


def _print_text(report: BenchReport) -> None:
    say(display.heading(report), "bold")
    for columns, rows in display.tables(report):
        say()
        print_table(columns, (list(map(_styled, columns, row)) for row in rows))
    for title, lines in display.details(report):
        say()
        say(title, "bold")
        for line in lines:
            say(f"  {line}")
    say()
    say(display.conclusion(report), "bold green" if report.passed else "bold red")


def _styled(column: str, cell: str | None) -> Text:
    is_verdict = column in ("=outcome", "=result")
    return plain(cell, _STYLES.get(cell or "", "red") if is_verdict else "")
