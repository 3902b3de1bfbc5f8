from typing import Annotated

import typer

app = typer.Typer()


@app.command("share-code")
def share_code(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="Ids, digests or prefixes.")
    ] = None,
    source: Annotated[str | None, typer.Option(help="Every run of this source.")] = None,
) -> None:
    """Let anybody read the code and the logs of some runs. It cannot be taken back."""
    from kernelfeed.catalog import code_access
    from kernelfeed.catalog.references import find_run_id
    from kernelfeed.infra.database import Database
    from kernelfeed.text import counted
    from kernelfeed_cli.connections import with_database
    from kernelfeed_cli.views.terminal import say

    if bool(runs) == bool(source):
        raise typer.BadParameter("name runs, or give --source.")

    async def share(database: Database) -> int:
        async with database.transaction() as transaction:
            ids = [await find_run_id(transaction, run) for run in runs or ()]
            digests = await code_access.runs_to_share(transaction, ids, source)
            await code_access.share_runs(transaction, digests)
        return len(digests)

    say(f"The code and the logs of {counted(with_database(share), 'run')} are public.")
