"""Commands that lead from a question to a kernel."""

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
