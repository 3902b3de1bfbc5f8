"""The entry point. A user's mistake ends in a sentence and an exit code, never a traceback."""

import atexit
import gc
import importlib
import os
import pkgutil
import sys
from typing import Annotated

import typer

from kernelfeed.errors import KernelfeedError, UsageError
from kernelfeed_cli import commands
from kernelfeed_cli.garbage import collect_less_often
from kernelfeed_cli.overview import Overview

app = typer.Typer(
    cls=Overview,
    help="A live, ranked catalog of GPU-kernel results that checks claims by running them again.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
    app.add_typer(importlib.import_module(module.name).app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"kernelfeed {version('kernelfeed')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    collect_less_often()
    # Nor need it walk every object on the way out.
    atexit.register(gc.freeze)
    try:
        app(prog_name="kernelfeed")
    except KernelfeedError as error:
        from kernelfeed_cli.views.terminal import complain

        complain(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except BrokenPipeError:
        # As in `kernelfeed runs | head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
