"""What `up` and `setup` both give a catalog that lacks it: an admin key, a runner, the sample."""

from kernelfeed.infra import api_keys
from kernelfeed.infra.database import Database, Executor
from kernelfeed.models.keys import SCOPES
from kernelfeed.models.reruns import Runner
from kernelfeed.reruns import runners

_ADMIN_RATE_LIMIT = 6000


async def working_admin_key(database: Executor, name: str, saved: str | None) -> str:
    """A restored database does not know the saved key, and a revoked one is replaced."""
    if saved and await api_keys.authenticate(database, saved):
        return saved
    _, secret = await api_keys.create_key(database, name, SCOPES, _ADMIN_RATE_LIMIT)
    return secret


async def local_runner(database: Database, public_key: str) -> Runner:
    """Named for its key, since a restored database has the last installation's runner."""
    async with database.transaction() as transaction:
        known = await runners.runner_with_key(transaction, public_key)
        return known or await runners.add_runner(
            transaction, f"local-{public_key[:8]}", "local", public_key
        )


async def has_no_runs(database: Database) -> bool:
    return not await database.pool.fetchval("SELECT EXISTS (SELECT FROM runs)")
