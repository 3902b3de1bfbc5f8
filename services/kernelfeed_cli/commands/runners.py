from pathlib import Path
from typing import Annotated

import typer

from kernelfeed_cli.commands import AsJson

app = typer.Typer()
runners = typer.Typer(help="Make, register and revoke the keys that sign reruns' results.")
app.add_typer(runners, name="runners")


@runners.callback(invoke_without_command=True)
def _default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_(as_json)


@runners.command()
def keygen(file: Annotated[Path, typer.Argument(help="Where the private key is kept.")]) -> None:
    """Make a key unless FILE has one, and print its public half. Run it where the worker is."""
    from kernelfeed.reruns.signing import public_half
    from kernelfeed_worker.key import ensure_key

    print(public_half(ensure_key(file.expanduser())))


@runners.command()
def add(
    name: Annotated[str, typer.Argument(help="What to call it.")],
    operator: Annotated[str, typer.Option(help="Who answers for it.")],
    public_key: Annotated[str, typer.Option(help="What `runners keygen` printed.")],
    as_json: AsJson = False,
) -> None:
    """Register a runner, so that its workers get jobs and their results count."""
    from kernelfeed.infra.database import Database
    from kernelfeed.models.reruns import Runner
    from kernelfeed.reruns.runners import add_runner
    from kernelfeed.reruns.signing import read_public_key
    from kernelfeed_cli.connections import with_database
    from kernelfeed_cli.views.terminal import print_json, say

    key = read_public_key(public_key)

    async def work(database: Database) -> Runner:
        async with database.transaction() as transaction:
            return await add_runner(transaction, name, operator, key)

    runner = with_database(work)
    if as_json:
        return print_json(runner.as_json())
    say(f"The runner {runner.name}, of {runner.operator}, is registered.")


@runners.command("list")
def list_(as_json: AsJson = False) -> None:
    """List runners. `kernelfeed status` shows which have a worker."""
    from kernelfeed.reruns.runners import list_runners
    from kernelfeed_cli.connections import with_database
    from kernelfeed_cli.views.terminal import print_json, print_table, say

    found = with_database(lambda database: list_runners(database.pool))
    if as_json:
        return print_json([runner.as_json() for runner in found])
    if not found:
        return say("There are no runners.")
    print_table(
        ("name", "operator", "public key", "=added", "=revoked"),
        ((r.name, r.operator, r.public_key, r.created_at, r.revoked_at) for r in found),
    )


@runners.command()
def revoke(runner: Annotated[str, typer.Argument(help="Its name, or its public key.")]) -> None:
    """Revoke a runner for good, and withdraw all that it verified."""
    from kernelfeed.infra.bus import Bus
    from kernelfeed.infra.database import Database
    from kernelfeed.infra.streams import GROUPS_TOUCHED
    from kernelfeed.reruns.runners import revoke_runner
    from kernelfeed.reruns.store import changing_reruns
    from kernelfeed.text import counted
    from kernelfeed_cli.connections import with_both
    from kernelfeed_cli.views.terminal import say

    async def work(database: Database, bus: Bus) -> None:
        async with changing_reruns(database, bus) as transaction:
            revoked, touched = await revoke_runner(transaction, runner)
        await bus.notify(GROUPS_TOUCHED)
        say(f"Revoked {revoked.name}. That changed {counted(touched, 'run')}.")

    with_both(work)
