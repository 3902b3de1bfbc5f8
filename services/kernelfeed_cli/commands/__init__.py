"""One module for each family of commands; `main` adds the `app` of every module here.

Each command also has a place in `overview.py`. It imports what it needs when it runs, so that
`--help` answers at once.
"""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Limit = Annotated[int, typer.Option(min=1, max=2**31 - 1, help="Show at most this many.")]
RunReference = Annotated[str, typer.Argument(help="A run's id, digest or digest prefix.")]
Wait = Annotated[bool, typer.Option("--wait", help="Return once all is ranked and announced.")]
