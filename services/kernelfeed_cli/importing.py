"""`kernelfeed import`, from its arguments to its outcome."""

import getpass
import os
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path

from kernelfeed.catalog.ingest.attribution import TRACE_SOURCES, is_reserved
from kernelfeed.catalog.ingest.lookups import Lookups
from kernelfeed.errors import KernelfeedError, NotFoundError, UsageError
from kernelfeed.infra.settings import Settings
from kernelfeed.sources.imports.importer import is_url
from kernelfeed.sources.items import Scrape
from kernelfeed.sources.scrapes import saved_scrape
from kernelfeed.text import storable
from kernelfeed_cli.connections import open_bus, open_database
from kernelfeed_cli.scraping import Outcome, ingest
from kernelfeed_cli.views.terminal import progress, warn


async def import_files(
    targets: Sequence[str],
    *,
    source: str | None,
    wait: bool,
    full: bool,
    dry_run: bool,
    share_code: bool = False,
    override: bool = False,
) -> Outcome:
    if source and is_reserved(source) and source not in TRACE_SOURCES:
        raise UsageError(
            "RESERVED_SOURCE", f"Only {source} speaks for {source}. Give a name of your own."
        )
    full |= override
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
        scrape = saved_responses or _files(targets, lookups, source, full, share_code)
        assert scrape.imported is not None
        imported = scrape.imported.model_copy(update={"who": _user(), "override": override})
        scrape = replace(scrape, imported=imported)
        if not dry_run:
            if saved_responses:
                return await ingest(settings, scrape, wait=wait, full=full)
            return await _ingest_files(settings, scrape, lookups, wait)
        from kernelfeed_cli.dry_run import DryRun

        if database is None:
            warn("No catalog can be reached, so everything counts as new.")
        with progress("Reading") as show:
            return await DryRun(lookups).run(scrape, show)


def _user() -> str:
    # A container's user may have no name.
    with suppress(KeyError, OSError):
        return storable(getpass.getuser())
    return f"user {os.getuid()}"


async def _ingest_files(
    settings: Settings, scrape: Scrape, lookups: Lookups, wait: bool
) -> Outcome:
    from kernelfeed_cli.restoration import Restoration

    async with open_bus(settings) as bus:
        restoration = Restoration(bus, lookups)
        scrape = replace(scrape, items=restoration.divert(scrape.items))
        return await ingest(settings, scrape, wait=wait, settled=restoration.settled)


def _saved_responses(targets: Sequence[str], source: str | None) -> Scrape | None:
    paths = [Path(target) for target in targets if not is_url(target)]
    for path in paths:
        if not path.exists():
            raise NotFoundError("PATH_NOT_FOUND", f"There is nothing at {path}.")
    saved = next(filter(None, map(saved_scrape, paths)), None)
    if saved and (len(targets) > 1 or source):
        raise UsageError(
            "SAVED_RESPONSES",
            f"{saved.location} holds saved responses: import it alone, without --source.",
        )
    return saved


def _files(
    targets: Sequence[str], lookups: Lookups, source: str | None, full: bool, share_code: bool
) -> Scrape:
    # Saved responses need none of these readers, and start sooner without them.
    from kernelfeed.sources.imports.reader import scrape

    return scrape(targets, lookups, source=source, full=full, share_code=share_code)
