from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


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
