"""Making a database ready for the services. It is safe at every start."""

from pathlib import Path

from kernelfeed.bus import Bus
from kernelfeed.errors import UsageError
from kernelfeed.models.keys import SCOPES
from kernelfeed.settings import Settings
from kernelfeed.signing import read_public_key
from kernelfeed.store import Database, keys, runners, schema
from kernelfeed_cli.embedded.folder import write_secret
from kernelfeed_cli.views.terminal import say, warn
from kernelfeed_scraper.passes import Pass
from kernelfeed_scraper.sources import sample

_ADMIN_RATE_LIMIT = 6000


async def set_up(
    settings: Settings, *, with_sample: bool, admin_key_file: Path | None, runner_file: Path | None
) -> None:
    async with Database.open(settings, timeout_seconds=None) as database:
        await schema.reach(database)
        applied = await schema.migrate(database)
        say(f"Applied {', '.join(applied)}." if applied else "The database is up to date.")
        if admin_key_file:
            await _keep_admin_key(database, admin_key_file)
        if runner_file:
            await _register(database, read_public_key(_read(runner_file)))
        empty = not await database.pool.fetchval("SELECT EXISTS (SELECT FROM runs)")
    if empty and with_sample:
        async with Bus.open(settings) as bus:
            await Pass(bus, sample.reading(), full=True).run()
        say("The sample is in the queue.")


async def _keep_admin_key(database: Database, file: Path) -> None:
    """A restored database does not know the file's key, and a revoked one is replaced."""
    if file.exists() and await keys.authenticate(database.pool, _read(file)):
        return
    async with database.transaction() as transaction:
        _, secret = await keys.create_key(transaction, "setup", SCOPES, _ADMIN_RATE_LIMIT)
        try:
            write_secret(file, secret)
        except OSError as error:
            raise UsageError("BAD_FILE", f"{file} cannot be written: {error.strerror}.") from None
    say(f"A new admin key is in {file}.")


async def _register(database: Database, public_key: str) -> None:
    async with database.transaction() as transaction:
        known = await runners.runner_with_key(transaction, public_key)
        if known is None:
            # Named for its key, since a restored database has the last installation's runner.
            name = f"local-{public_key[:8]}"
            await runners.add_runner(transaction, name, "local", public_key)
            say(f"Registered the runner {name}.")
        elif known.revoked_at:
            warn(f"The runner {known.name} was revoked. Delete its key to have a new one made.")


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise UsageError("BAD_FILE", f"{file} cannot be read: {error.strerror}.") from None
