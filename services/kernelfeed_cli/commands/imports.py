"""Commands that bring results in and take them out."""

from pathlib import Path
from typing import Annotated

import typer

from kernelfeed_cli.commands import AsJson, Wait

app = typer.Typer()


@app.command()
def scrape(
    source: Annotated[
        str, typer.Argument(help="sol-execbench, gpu-mode, flashinfer, liger or kernelbench.")
    ],
    url: Annotated[
        str | None, typer.Option(help="The base of the source's API, or of a mirror of it.")
    ] = None,
    interval: Annotated[
        float | None, typer.Option(min=0, max=3600, help="Seconds between requests.")
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Publish unchanged records too.")] = False,
    accept_losses: Annotated[
        bool, typer.Option("--accept-losses", help="Believe lists that lost most of their rows.")
    ] = False,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Make one scrape of a source, and publish what is new, changed or gone."""
    from kernelfeed.sources.scrapes import live_scrape
    from kernelfeed.sources.settings import ScraperSettings
    from kernelfeed_cli import connections, scraping
    from kernelfeed_cli.views.scrapes import report

    settings = ScraperSettings.load()
    if interval is not None:
        settings = settings.model_copy(update={"request_interval": interval})
    scrape = live_scrape(source, settings, url)
    outcome = connections.run(
        scraping.ingest(
            settings, scrape, wait=wait, full=full, accept_losses=accept_losses, exclusive=True
        )
    )
    raise typer.Exit(report(outcome, as_json=as_json))


@app.command("import")
def import_(
    targets: Annotated[
        list[str], typer.Argument(metavar="PATH_OR_URL...", help="Files, folders or URLs.")
    ],
    source: Annotated[
        str | None, typer.Option(help="The source to file traces and manifests under.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count and check, but change nothing.")
    ] = False,
    full: Annotated[bool, typer.Option("--full", help="Publish unchanged records too.")] = False,
    share_code: Annotated[
        bool, typer.Option("--share-code", help="Let anybody read the traces' code and logs.")
    ] = False,
    override: Annotated[
        bool,
        typer.Option(
            "--override", help="Let an export or saved files change what is here already."
        ),
    ] = False,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Bring in traces, manifests, a catalog export or saved API responses."""
    from kernelfeed.manifests.names import kebab
    from kernelfeed_cli import connections
    from kernelfeed_cli.importing import import_files
    from kernelfeed_cli.views.scrapes import report

    if source is not None and (not source or kebab(source) != source):
        raise typer.BadParameter("--source takes a name such as our-team.")
    targets = ["/dev/stdin" if target == "-" else target for target in targets]
    work = import_files(
        targets,
        source=source,
        wait=wait,
        full=full,
        dry_run=dry_run,
        share_code=share_code,
        override=override,
    )
    raise typer.Exit(report(connections.run(work), as_json=as_json, dry_run=dry_run))


@app.command()
def export(
    file: Annotated[
        Path, typer.Argument(help="Compressed if it ends in .zst or .gz; - is standard output.")
    ],
    as_csv: Annotated[
        bool, typer.Option("--csv", help="Runs as CSV, which a name ending in .csv implies.")
    ] = False,
    group: Annotated[
        str | None, typer.Option(help="Only this group's standings, as CSV: a key or a prefix.")
    ] = None,
    with_private_code: Annotated[
        bool,
        typer.Option("--with-private-code", help="Put in unshared code and logs, as for a move."),
    ] = False,
) -> None:
    """Write the whole catalog in the form that `import` reads, or its runs as CSV."""
    from kernelfeed.catalog.export import privacy, spreadsheets, writer
    from kernelfeed.files import writing
    from kernelfeed.infra.database import Database
    from kernelfeed.text import counted
    from kernelfeed_cli.connections import with_database
    from kernelfeed_cli.views.terminal import progress, say, warn

    async def work(database: Database) -> int:
        async with database.transaction("repeatable_read") as transaction:
            # Whatever reads our output may take its time.
            await transaction.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            with writing.writing(file) as stream, progress("Exporting") as show:
                if as_csv or group is not None or writing.plain_suffix(file) == ".csv":
                    return await spreadsheets.write_csv(transaction, stream, group)
                if not with_private_code and (notice := await privacy.left_out(transaction)):
                    warn(notice)
                return await writer.write_export(
                    transaction, stream, show, with_private_code=with_private_code
                )

    runs = with_database(work)
    if file.is_file() and str(file) not in ("-", "/dev/stdout"):
        say(f"Wrote {counted(runs, 'run')} to {file}.")


@app.command()
def validate(
    paths: Annotated[list[Path], typer.Argument(help="Files of manifests, or folders of them.")],
    as_json: AsJson = False,
) -> None:
    """Check manifests and print their digests. It needs no server."""
    from kernelfeed_cli.validation import check_manifests
    from kernelfeed_cli.views.terminal import complain, print_json, say

    verdicts, failed = [], False
    for verdict in check_manifests(paths):
        place = f"{verdict.file}, line {verdict.line}" if verdict.line else verdict.file
        failed |= verdict.cause is not None
        if as_json:
            verdicts.append(verdict.as_json())
        elif verdict.cause is None:
            say(f"{verdict.digest}  {verdict.kind}  {verdict.name}  ({place})")
        else:
            complain(f"{place}: {verdict.cause}")
    if as_json:
        print_json(verdicts)
    raise typer.Exit(failed)
