from typing import Annotated

import typer

from kernelfeed_cli.commands import AsJson

app = typer.Typer()
keys = typer.Typer(help="Create, list and revoke API keys.")
app.add_typer(keys, name="keys")


@keys.callback(invoke_without_command=True)
def _default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_(as_json)


@keys.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what it is for.")],
    scope: Annotated[
        list[str] | None,
        typer.Option(help="rerun, subscribe, attest or admin. Repeatable. Without, it only reads."),
    ] = None,
    rate_limit: Annotated[
        int | None, typer.Option(min=1, max=10**6, help="Writing requests a minute: 120.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Create a key, and print it. It cannot be shown again."""
    from kernelfeed.infra.api_keys import create_key
    from kernelfeed.models.keys import DEFAULT_RATE_LIMIT, SCOPES
    from kernelfeed_cli.connections import with_database
    from kernelfeed_cli.views.terminal import print_json, say, warn

    asked = {part.strip() for each in scope or () for part in each.split(",")}
    if unknown := asked.difference(SCOPES):
        raise typer.BadParameter(f"{min(unknown)!r} is not one of {', '.join(SCOPES)}.")
    scopes, limit = [known for known in SCOPES if known in asked], rate_limit or DEFAULT_RATE_LIMIT
    key, secret = with_database(lambda database: create_key(database.pool, name, scopes, limit))
    if as_json:
        return print_json(key.as_json() | {"key": secret})
    warn(f"Created key {key.id}. Keep it now; it cannot be shown again.")
    say(secret)


@keys.command("list")
def list_(as_json: AsJson = False) -> None:
    """List keys, without their secrets."""
    from kernelfeed.infra.api_keys import list_keys
    from kernelfeed_cli.connections import with_database
    from kernelfeed_cli.views.terminal import print_json, print_table

    found = with_database(lambda database: list_keys(database.pool))
    if as_json:
        return print_json([key.as_json() for key in found])
    print_table(
        ("=id", "name", "scopes", ">writes/min", "revoked"),
        ((k.id, k.name, " ".join(k.scopes), k.rate_limit, k.revoked_at) for k in found),
    )


@keys.command()
def revoke(key_id: Annotated[str, typer.Argument(metavar="KEY", help="Its id or name.")]) -> None:
    """Revoke a key for good: its reruns are cancelled, and its streams and webhooks end."""
    from kernelfeed.infra.api_keys import key_known_as, list_keys, revoke_key
    from kernelfeed.infra.database import Database
    from kernelfeed.reruns.store import cancel_revoked
    from kernelfeed.text import counted
    from kernelfeed_cli.connections import with_database
    from kernelfeed_cli.views.terminal import say

    key = key_known_as(key_id, with_database(lambda database: list_keys(database.pool)))

    async def revoke_and_cancel(database: Database) -> int:
        async with database.transaction() as transaction:
            await revoke_key(transaction, key.id)
            return await cancel_revoked(transaction)

    cancelled = with_database(revoke_and_cancel)
    also = f", and cancelled {counted(cancelled, 'rerun')}" if cancelled else ""
    say(f"Revoked the key of {key.name}{also}.")
