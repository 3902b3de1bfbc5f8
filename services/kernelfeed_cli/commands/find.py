"""Commands that lead from a question to a kernel."""

from pathlib import Path
from typing import Annotated

import typer

from kernelfeed_cli.commands import AsJson

app = typer.Typer()


@app.command()
def find(
    words: Annotated[list[str], typer.Argument(help="Such as: fp8 gemm on MI300X m=1024.")],
    limit: Annotated[
        int | None, typer.Option(min=1, max=100, help="Answer for this many groups, not 20.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the fastest kernel for a question."""
    from kernelfeed import Client
    from kernelfeed.errors import KernelfeedError, UsageError
    from kernelfeed_cli.views.finding import print_found
    from kernelfeed_cli.views.terminal import print_json

    with Client() as client:
        try:
            found = client.find(" ".join(words), limit=limit)
        except KernelfeedError as error:
            raise UsageError(error.code, str(error)) if error.status == 422 else error from None
    print_json(found.as_json()) if as_json else print_found(found, client.url)


@app.command()
def get(
    run: Annotated[str, typer.Argument(help="A run's id, digest prefix or link; or rerun:ID.")],
    folder: Annotated[
        Path | None, typer.Argument(help="A new folder. Default: the problem's name.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Save a run's code and problem as a folder that `bench` runs."""
    from kernelfeed_cli import getting

    getting.get(run, folder, as_json=as_json)


@app.command()
def mcp(
    allow_bench: Annotated[
        bool, typer.Option("--allow-bench", help="Let the agent run kernels here, in the sandbox.")
    ] = False,
    allow_reruns: Annotated[
        bool, typer.Option("--allow-reruns", help="Let the agent queue reruns with your key.")
    ] = False,
) -> None:
    """Serve the catalog to a coding agent, by MCP on standard input and output."""
    from kernelfeed_cli.mcp_server.server import create_server

    create_server(allow_bench=allow_bench, allow_reruns=allow_reruns).run()
