"""`bench --watch`: again at each save, in sandboxes that were started while the user typed."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress
from pathlib import Path

from watchfiles import awatch

from kernelfeed.benchmarking.running import Progress, measure, open_harness
from kernelfeed.benchmarking.selection import Request, Selection, select
from kernelfeed.errors import KernelfeedError, UsageError
from kernelfeed.harness.harness import Harness
from kernelfeed.models.bench import BenchReport

_SETTLE_MS, _LOOK_AGAIN_MS = 50, 1000


async def watch(
    request: Request,
    device: str | None,
    sandbox: str | None,
    on_progress: Progress,
    on_result: Callable[[BenchReport | KernelfeedError], None],
) -> None:
    """Until cancelled. A save stops the run in hand, and a file that cannot be read is reported."""
    if not Path(request.problem).exists():
        raise UsageError("BAD_BENCH", f"--watch needs files, and {request.problem} is none.")
    seen: Selection | str = select(request)
    assert isinstance(seen, Selection)

    async def run(harness: Harness, selection: Selection) -> None:
        on_result(await measure(harness, request, selection, on_progress))

    with await open_harness(request, seen, device, sandbox) as harness:
        running = asyncio.create_task(run(harness, seen))
        changes = awatch(
            *_folders(request), step=_SETTLE_MS, rust_timeout=_LOOK_AGAIN_MS, yield_on_timeout=True
        )
        try:
            # The first look is for a save that came before the watching began.
            first = True
            async with aclosing(changes):
                async for changed in changes:
                    if running.done() and not running.cancelled():
                        running.result()
                    if not (changed or first):
                        continue
                    first, now = False, _read(request)
                    # Our own output, or an editor's swap file, changes no bundle.
                    if (comparable := now if isinstance(now, Selection) else str(now)) == seen:
                        continue
                    seen = comparable
                    await _stop(running)
                    if isinstance(now, Selection):
                        running = asyncio.create_task(run(harness, now))
                    else:
                        on_result(now)
        finally:
            await _stop(running)


def _read(request: Request) -> Selection | KernelfeedError:
    try:
        return select(request)
    except KernelfeedError as error:
        return error


def _folders(request: Request) -> set[Path]:
    """Never the files themselves, which an editor replaces when it saves."""
    named = map(Path, filter(None, (request.problem, *request.solutions, request.baseline)))
    return {
        path.resolve() if path.is_dir() else path.resolve().parent
        for path in named
        if path.exists()
    }


async def _stop(running: asyncio.Task[None]) -> None:
    running.cancel()
    with suppress(asyncio.CancelledError):
        await running
