from typing import Annotated

import typer

from kernelfeed_cli.serving import SERVICES

app = typer.Typer()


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
    if service == "worker":
        from kernelfeed_cli.embedded import bubblewrap

        bubblewrap.use_fetched()
    serving.serve(service)
