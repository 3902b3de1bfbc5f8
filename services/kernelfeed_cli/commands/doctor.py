from typing import Annotated

import typer

from kernelfeed_cli.commands import AsJson

app = typer.Typer()
_STYLES = {"ok": "green", "limited": "yellow", "broken": "red"}


@app.command()
def doctor(
    device: Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.")] = None,
    sandbox: Annotated[str | None, typer.Option(help="bubblewrap or none.")] = None,
    as_json: AsJson = False,
) -> None:
    """Say what this machine can measure, and how to mend what it cannot.

    Exits 1 if a worker would not start here.
    """
    import asyncio

    from rich.text import Text

    from kernelfeed.harness.doctor import diagnose
    from kernelfeed_cli.embedded import bubblewrap
    from kernelfeed_cli.views.terminal import plain, print_json, print_table
    from kernelfeed_worker.settings import WorkerSettings

    bubblewrap.use_fetched()
    settings = WorkerSettings.load(connection_file=False)
    diagnosis = asyncio.run(diagnose(device or settings.device, sandbox or settings.sandbox))
    if as_json:
        print_json(diagnosis.as_json())
    else:
        rows = []
        for finding in diagnosis.findings:
            lines = [plain(finding.detail), plain(finding.remedy or "", "bold")]
            detail = Text("\n").join(line for line in lines if line)
            rows.append((finding.subject, plain(finding.state, _STYLES[finding.state]), detail))
        print_table(("=part", "=state", "detail"), rows)
    if not diagnosis.ready:
        raise typer.Exit(1)
