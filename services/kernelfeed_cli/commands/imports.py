from pathlib import Path
from typing import Annotated

import typer

from kernelfeed_cli.commands import AsJson, Wait

app = typer.Typer()


@app.command("import")
def import_(
    path: Annotated[Path, typer.Argument(help="A folder of saved API responses.")],
    full: Annotated[bool, typer.Option("--full", help="Publish unchanged records too.")] = False,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Bring in results from files."""
    from kernelfeed.errors import KernelfeedError, NotFoundError
    from kernelfeed.settings import Settings
    from kernelfeed_cli import connections, ingesting
    from kernelfeed_cli.views.passes import report
    from kernelfeed_scraper.sources import sol_folder

    if not path.exists():
        raise NotFoundError("PATH_NOT_FOUND", f"There is nothing at {path}.")
    if not sol_folder.recognises(path):
        raise KernelfeedError(
            "UNRECOGNISED", f"{path} is not a folder with kernels/ and submissions/ in it."
        )
    reading = sol_folder.reading(path)
    outcome = connections.run(ingesting.ingest(Settings.load(), reading, wait=wait, full=full))
    raise typer.Exit(report(outcome, as_json=as_json))
