"""Commands that take something back."""

from typing import Annotated

import typer

from kernelfeed_cli.commands import AsJson, Limit

app = typer.Typer()
imports = typer.Typer(help="List imports, and take one back.")
app.add_typer(imports, name="imports")

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


@imports.callback(invoke_without_command=True)
def _default(context: typer.Context, limit: Limit = 50, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_(limit, as_json)


@imports.command("list")
def list_(limit: Limit = 50, as_json: AsJson = False) -> None:
    """List imports, newest first."""
    from kernelfeed.catalog.undoing.imports import list_imports
    from kernelfeed_cli.connections import with_database
    from kernelfeed_cli.views.terminal import print_json
    from kernelfeed_cli.views.undoing import print_imports

    found = with_database(lambda database: list_imports(database.pool, limit))
    print_json([each.as_json() for each in found]) if as_json else print_imports(found)


@imports.command()
def undo(
    import_id: Annotated[int, typer.Argument(metavar="ID", min=1, max=2**31 - 1)], yes: Yes = False
) -> None:
    """Put the standings back as they would be without an import. Its runs stay readable."""
    from kernelfeed_cli import undoing

    undoing.undo(import_id, ask=not yes)


@app.command()
def erase(
    author: Annotated[str, typer.Option(metavar="NAME", help="In any spelling.")], yes: Yes = False
) -> None:
    """Remove a person's name, code and logs for good. Their results stay, under a pseudonym."""
    from kernelfeed_cli import undoing

    undoing.erase(author, ask=not yes)
