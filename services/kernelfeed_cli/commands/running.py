"""Commands that run services or look after them."""

from pathlib import Path
from typing import Annotated

import typer

from kernelfeed_cli.commands import AsJson
from kernelfeed_cli.serving import SERVICES

app = typer.Typer()
_STYLES = {"ok": "green", "limited": "yellow", "broken": "red"}


@app.command()
def up(
    data_dir: Annotated[
        Path | None, typer.Option(help="Where data is kept. Default: KERNELFEED_DATA_DIR.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="The api's port: 8000. 0 picks a free one.")
    ] = None,
    source: Annotated[
        list[str] | None, typer.Option(help="A source to keep scraping, such as sol-execbench.")
    ] = None,
    sample: Annotated[
        bool, typer.Option(help="Load the sample into an empty catalog, and measure the examples.")
    ] = True,
    worker: Annotated[bool, typer.Option(help="Run a worker, where torch is installed.")] = True,
    once: Annotated[bool, typer.Option("--once", help="Drain, print a summary and exit.")] = False,
) -> None:
    """Run every service, with an embedded Postgres and Redis unless URLs are set."""
    import os

    from kernelfeed_cli import connections, serving
    from kernelfeed_cli.stack import Stack

    if data_dir:
        os.environ["KERNELFEED_DATA_DIR"] = str(data_dir.expanduser().absolute())
    stack = Stack(port=port, sources=source or [], sample=sample, worker=worker, once=once)
    connections.run(serving.until_signal(stack.run()))
    raise typer.Exit(stack.exit_code)


@app.command()
def serve(
    service: Annotated[str, typer.Argument(help=", ".join(SERVICES))],
    device: Annotated[
        str | None, typer.Option(help="The worker's device: auto, cpu, cuda or cuda:N.")
    ] = None,
    sandbox: Annotated[
        str | None, typer.Option(help="The worker's sandbox: bubblewrap, or none at your own risk.")
    ] = None,
) -> None:
    """Run one service. This is a container's entry point."""
    import os

    from kernelfeed_cli import serving

    if service not in SERVICES:
        raise typer.BadParameter(f"the services are {', '.join(SERVICES)}.")
    for name, value in (("device", device), ("sandbox", sandbox)):
        if value is not None and service != "worker":
            raise typer.BadParameter(f"only the worker takes --{name}.")
        if value is not None:
            os.environ[f"KERNELFEED_{name.upper()}"] = value
    serving.serve(service)


@app.command()
def migrate(
    restored: Annotated[
        bool, typer.Option("--restored", help="Postgres's files were put back from a snapshot.")
    ] = False,
) -> None:
    """Bring the database's schema up to date."""
    from kernelfeed.events.restores import mark_restored
    from kernelfeed.infra.settings import Settings
    from kernelfeed_cli import connections
    from kernelfeed_cli.deployment import setup
    from kernelfeed_cli.views.terminal import say

    connections.run(setup.migrate(Settings.load()))
    if restored:
        connections.with_database(lambda database: mark_restored(database.pool))
        say("The next event will tell subscribers of the restore.")


@app.command()
def check(as_json: AsJson = False) -> None:
    """Recompute every digest, rank and record history from what is stored."""
    from kernelfeed.catalog.check import check_catalog
    from kernelfeed.text import counted
    from kernelfeed_cli.connections import with_database
    from kernelfeed_cli.views.terminal import complain, print_json, progress, say

    with progress("Checking") as show:
        found = with_database(lambda database: check_catalog(database, show))
    if as_json:
        print_json(found.as_json())
    else:
        for difference in found.differences:
            complain(difference)
        checked = f"{counted(found.manifests, 'manifest')}, {counted(found.runs, 'run')}"
        verdict = (
            counted(found.difference_count, "difference") if found.differences else "all agree"
        )
        say(f"Checked {checked} and {counted(found.groups, 'group')}: {verdict}.")
        if found.groups_in_flight:
            say(f"Ranks were left out in {counted(found.groups_in_flight, 'busy group')}.")
    raise typer.Exit(1 if found.differences else 0)


@app.command()
def doctor(
    device: Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.")] = None,
    sandbox: Annotated[str | None, typer.Option(help="bubblewrap or none.")] = None,
    self_test: Annotated[
        bool,
        typer.Option("--self-test", help="Try the timer, and right, wrong and cheating kernels."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Say what this machine can measure, and how to mend what it cannot.

    Exits 1 if a worker would not start here, or if the self-test fails.
    """
    import asyncio

    from rich.text import Text

    from kernelfeed.harness.doctor import diagnose
    from kernelfeed_cli.views.self_test import print_self_test
    from kernelfeed_cli.views.terminal import err, plain, print_json, print_table
    from kernelfeed_worker.settings import WorkerSettings

    settings = WorkerSettings.load(connection_file=False)
    with err.status("Trying the sandbox and the device", refresh_per_second=4) as spinner:
        testing = (lambda step: spinner.update(plain(step))) if self_test else None
        work = diagnose(device or settings.device, sandbox or settings.sandbox, testing)
        diagnosis = asyncio.run(work)
    if as_json:
        print_json(diagnosis.as_json())
    else:
        rows = []
        for finding in diagnosis.findings:
            lines = [plain(finding.detail), plain(finding.remedy or "", "bold")]
            detail = Text("\n").join(line for line in lines if line)
            rows.append((finding.subject, plain(finding.state, _STYLES[finding.state]), detail))
        print_table(("=part", "=state", "detail"), rows)
        if diagnosis.self_test:
            print_self_test(diagnosis.self_test)
    if not diagnosis.ready:
        raise typer.Exit(1)
