from typing import Annotated

import typer

from kernelfeed_cli.commands import AsJson, Limit

app = typer.Typer()
group = typer.Typer(help="List, read, replay and discard what could not be handled.")
app.add_typer(group, name="dead-letters")

Ids = Annotated[list[int] | None, typer.Argument(help="Dead letters' ids.")]
Every = Annotated[bool, typer.Option("--all", help="Every open dead letter.")]


@group.callback(invoke_without_command=True)
def _default(context: typer.Context, limit: Limit = 50, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_(limit=limit, as_json=as_json)


@group.command("list")
def list_(
    replayed: Annotated[bool, typer.Option("--replayed", help="Replayed ones too.")] = False,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List dead letters, newest first."""
    from kernelfeed.infra import dead_letters
    from kernelfeed_cli.connections import with_database
    from kernelfeed_cli.views.terminal import print_json, print_table, say

    found = with_database(lambda db: dead_letters.listed(db.pool, replayed=replayed, limit=limit))
    if as_json:
        return print_json([dead_letter.as_json() for dead_letter in found])
    if not found:
        return say("There are no dead letters.")
    print_table(
        (">id", "origin", "cause", ">times", "=last seen"),
        ((x.id, x.origin, x.cause, x.occurrences, x.last_seen_at) for x in found),
    )


@group.command()
def show(
    dead_letter_id: Annotated[int, typer.Argument(metavar="ID")],
    raw: Annotated[bool, typer.Option("--raw", help="Write its bytes, and no more.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a dead letter's cause and content."""
    import sys

    from kernelfeed.infra import dead_letters
    from kernelfeed.text import clip
    from kernelfeed_cli.connections import with_database
    from kernelfeed_cli.views.terminal import print_facts, print_json

    if raw and sys.stdout.isatty():
        raise typer.BadParameter("--raw writes bytes from outside; send them to a file.")
    dead_letter, content = with_database(
        lambda database: dead_letters.read(database.pool, dead_letter_id)
    )
    text = content.decode(errors="replace")
    if raw:
        sys.stdout.buffer.write(content)
    elif as_json:
        print_json(dead_letter.as_json() | {"content": text})
    else:
        facts = ((name.replace("_", " "), value) for name, value in dead_letter)
        print_facts([*facts, ("content", clip(text, 4000))])


@group.command()
def replay(ids: Ids = None, every: Every = False) -> None:
    """Send dead letters round again. An unreadable response is fetched afresh."""
    from kernelfeed.infra import dead_letters, outbox
    from kernelfeed.infra.bus import Bus
    from kernelfeed.infra.database import Database
    from kernelfeed.text import counted
    from kernelfeed_cli.connections import with_both
    from kernelfeed_cli.views.terminal import say

    async def work(database: Database, bus: Bus) -> int:
        chosen = ids or await dead_letters.open_ids(database.pool)
        for dead_letter_id in chosen:
            await dead_letters.replay(database, dead_letter_id)
        await outbox.relay(database, bus)
        return len(chosen)

    _require_choice(ids, every)
    say(f"Replayed {counted(with_both(work), 'dead letter')}. Any that fails again will come back.")


@group.command()
def discard(ids: Ids = None, every: Every = False) -> None:
    """Delete dead letters for good."""
    from kernelfeed.infra import dead_letters
    from kernelfeed.infra.database import Database
    from kernelfeed.text import counted
    from kernelfeed_cli.connections import with_database
    from kernelfeed_cli.views.terminal import say

    async def work(database: Database) -> int:
        chosen = ids or await dead_letters.open_ids(database.pool)
        await dead_letters.discard(database, chosen)
        return len(chosen)

    _require_choice(ids, every)
    say(f"Discarded {counted(with_database(work), 'dead letter')}.")


def _require_choice(ids: list[int] | None, every: bool) -> None:
    if bool(ids) == every:
        raise typer.BadParameter("give either ids or --all.")
