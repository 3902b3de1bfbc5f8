import asyncio

import pytest

from kernelfeed.errors import ConflictError
from kernelfeed.infra.database import Database
from kernelfeed.infra.schema import MIGRATIONS, migrate
from kernelfeed.infra.settings import Settings


async def test_migrations_apply_once_however_many_processes_try(servers):
    url = await servers.fresh_database("unmigrated", "template0")
    async with Database.open(Settings(database_url=url)) as database:
        applied = await asyncio.gather(*(migrate(database) for _ in range(3)))
    assert sorted(applied) == [[], [], sorted(file.stem for file in MIGRATIONS.glob("*.sql"))]


async def test_a_database_from_a_newer_release_is_refused(database):
    await database.pool.execute("INSERT INTO migrations (name) VALUES ('9999_future')")
    with pytest.raises(ConflictError, match="newer release"):
        await migrate(database)
