"""Commands for the database as a whole."""

import typer

from kernelfeed_cli.commands import AsJson

app = typer.Typer()


@app.command()
def migrate() -> None:
    """Bring the database's schema up to date."""
    from kernelfeed.infra import schema
    from kernelfeed_cli.connections import with_database
    from kernelfeed_cli.views.terminal import say

    applied = with_database(schema.migrate, migrated=False)
    say(f"Applied {', '.join(applied)}." if applied else "The database is up to date.")


@app.command()
def check(as_json: AsJson = False) -> None:
    """Recompute every digest, rank and record history from what is stored."""
    from kernelfeed.catalog.check import check_catalog
    from kernelfeed.text import counted
    from kernelfeed_cli.connections import with_database
    from kernelfeed_cli.views.terminal import complain, print_json, progress, say

    with progress("Checking") as show:
        found = with_database(lambda database: check_catalog(database, show))
    if as_json:
        print_json(found.as_json())
    else:
        for difference in found.differences:
            complain(difference)
        checked = f"{counted(found.manifests, 'manifest')}, {counted(found.runs, 'run')}"
        verdict = (
            counted(found.difference_count, "difference") if found.differences else "all agree"
        )
        say(f"Checked {checked} and {counted(found.groups, 'group')}: {verdict}.")
        if found.groups_in_flight:
            say(f"Ranks were left out in {counted(found.groups_in_flight, 'busy group')}.")
    raise typer.Exit(1 if found.differences else 0)
