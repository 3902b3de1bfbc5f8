"""`kernelfeed import`, from its arguments to its outcome."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

from kernelfeed.catalog.ingest.lookups import Lookups
from kernelfeed.errors import KernelfeedError, NotFoundError, UsageError
from kernelfeed.infra.settings import Settings
from kernelfeed.sources.imports.targets import is_url
from kernelfeed.sources.items import Reading
from kernelfeed.sources.sol_execbench import saved
from kernelfeed_cli.connections import open_bus, open_database
from kernelfeed_cli.scraping import Outcome, ingest
from kernelfeed_cli.views.terminal import progress, warn


async def import_files(
    targets: Sequence[str], *, source: str | None, wait: bool, full: bool, dry_run: bool
) -> Outcome:
    saved_responses = _saved_responses(targets, source)
    settings = Settings.load()
    async with AsyncExitStack() as stack:
        database = None
        if settings.database_url and (dry_run or not saved_responses):
            try:
                database = await stack.enter_async_context(open_database(settings))
            except KernelfeedError:
                if not dry_run:
                    raise
        lookups = Lookups(database)
        reading = saved_responses or _files(targets, lookups, source, full)
        if not dry_run:
            if saved_responses:
                return await ingest(settings, reading, wait=wait, full=full)
            return await _ingest_files(settings, reading, lookups, wait)
        from kernelfeed_cli.dry_run import DryRun

        if database is None:
            warn("No catalog can be reached, so everything counts as new.")
        with progress("Reading") as show:
            return await DryRun(lookups).run(reading, show)


async def _ingest_files(
    settings: Settings, reading: Reading, lookups: Lookups, wait: bool
) -> Outcome:
    from kernelfeed_cli.restoring import Restoration

    async with open_bus(settings) as bus:
        restoration = Restoration(bus, lookups)
        reading = replace(reading, findings=restoration.divert(reading.findings))
        return await ingest(settings, reading, wait=wait, settled=restoration.settled)


def _saved_responses(targets: Sequence[str], source: str | None) -> Reading | None:
    paths = [Path(target) for target in targets if not is_url(target)]
    for path in paths:
        if not path.exists():
            raise NotFoundError("PATH_NOT_FOUND", f"There is nothing at {path}.")
    folder = next(filter(saved.recognises, paths), None)
    if folder and (len(targets) > 1 or source):
        raise UsageError(
            "SAVED_RESPONSES", f"{folder} holds saved responses: import it alone, without --source."
        )
    return saved.reading(folder) if folder else None


def _files(targets: Sequence[str], lookups: Lookups, source: str | None, full: bool) -> Reading:
    # Saved responses need none of these readers, and start sooner without them.
    from kernelfeed.sources.imports.reader import reading

    return reading(targets, lookups, source=source, full=full)
