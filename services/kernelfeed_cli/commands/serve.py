from typing import Annotated

import typer

from kernelfeed_cli.serving import SERVICES

app = typer.Typer()


@app.command()
def serve(service: Annotated[str, typer.Argument(help=", ".join(SERVICES))]) -> None:
    """Run one service. This is a container's entry point."""
    from kernelfeed_cli import serving

    if service not in SERVICES:
        raise typer.BadParameter(f"the services are {', '.join(SERVICES)}.")
    serving.serve(service)
