"""Making a database ready for the services. It is safe at every start."""

from pathlib import Path

from kernelfeed.errors import UsageError
from kernelfeed.infra import schema
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Database
from kernelfeed.infra.settings import Settings
from kernelfeed.reruns.signing import read_public_key
from kernelfeed.sources.scrapes import sample_scrapes
from kernelfeed_cli import first_start
from kernelfeed_cli.connections import open_database
from kernelfeed_cli.deployment.database import as_owner, bring_up_to_date
from kernelfeed_cli.embedded.folder import write_secret
from kernelfeed_cli.views.terminal import say, warn
from kernelfeed_scraper.scrapes import ScrapePublisher


async def set_up(
    settings: Settings, *, with_sample: bool, admin_key_file: Path | None, runner_file: Path | None
) -> None:
    owner = "owner_database_url" if settings.owner_database_url else "database_url"
    async with Database.open(as_owner(settings), timeout_seconds=None) as owned:
        await schema.reach(owned, Settings.variable(owner))
        await _migrate(owned, settings)
    async with Database.open(settings, timeout_seconds=None) as database:
        await schema.reach(database)
        if admin_key_file:
            await _keep_admin_key(database, admin_key_file)
        if runner_file:
            await _register(database, read_public_key(_read(runner_file)))
        empty = await first_start.has_no_runs(database)
    if empty and with_sample:
        async with Bus.open(settings) as bus:
            for sample in sample_scrapes():
                await ScrapePublisher(bus, sample, full=True).run()
        say("The sample is in the queue.")


async def migrate(settings: Settings) -> None:
    """Unlike `set_up`, it does not wait for Postgres."""
    async with open_database(as_owner(settings), migrated=False) as owned:
        await _migrate(owned, settings)


async def _migrate(owned: Database, settings: Settings) -> None:
    applied = await bring_up_to_date(owned, settings)
    say(f"Applied {', '.join(applied)}." if applied else "The database is up to date.")


async def _keep_admin_key(database: Database, file: Path) -> None:
    saved = _read(file) if file.exists() else None
    # A key that cannot be written down is not kept either.
    async with database.transaction() as transaction:
        if (secret := await first_start.working_admin_key(transaction, "setup", saved)) == saved:
            return
        try:
            write_secret(file, secret)
        except OSError as error:
            raise UsageError("BAD_FILE", f"{file} cannot be written: {error.strerror}.") from None
    say(f"A new admin key is in {file}.")


async def _register(database: Database, public_key: str) -> None:
    runner = await first_start.local_runner(database, public_key)
    if runner.revoked_at:
        warn(f"The runner {runner.name} was revoked. Delete its key to have a new one made.")
    else:
        say(f"The runner {runner.name} is registered.")


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise UsageError("BAD_FILE", f"{file} cannot be read: {error.strerror}.") from None
