"""Commands for containers."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def secrets(
    folder: Annotated[Path, typer.Argument(help="It gets a folder for each holder of secrets.")],
    redis: Annotated[str, typer.Option(help="Redis's URL, without a user or a password.")],
    postgres: Annotated[
        str | None, typer.Option(help="Postgres's URL with its owner, and without a password.")
    ] = None,
) -> None:
    """Make a deployment's passwords, users and keys, keeping those that exist."""
    from kernelfeed_cli.deployment.secret_files import write_secrets
    from kernelfeed_cli.views.terminal import say

    write_secrets(folder, redis, postgres)
    say(f"The secrets are in {folder}.")


@app.command()
def setup(
    sample: Annotated[
        bool, typer.Option(envvar="KERNELFEED_SAMPLE", help="Load the sample if there is no run.")
    ] = True,
    admin_key_file: Annotated[
        Path | None, typer.Option(help="Keep a working admin key in this file.")
    ] = None,
    runner_file: Annotated[
        Path | None, typer.Option(help="Register the runner whose public key is in this file.")
    ] = None,
) -> None:
    """Wait for Postgres, migrate it, and load the sample into an empty catalog."""
    from kernelfeed.infra.settings import Settings
    from kernelfeed.infra.telemetry.logs import configure_logs
    from kernelfeed_cli import connections
    from kernelfeed_cli.deployment.setup import set_up

    settings = Settings.load()
    configure_logs("setup", settings)
    connections.run(
        set_up(settings, with_sample=sample, admin_key_file=admin_key_file, runner_file=runner_file)
    )


@app.command()
def health() -> None:
    """Ask the service in this container whether it is consuming; exit 1 if not."""
    from kernelfeed_cli.health import main

    raise typer.Exit(main())
