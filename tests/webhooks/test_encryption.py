"""Webhooks' URLs and secrets at rest. `secrecy/` searches every table for them."""

from importlib import import_module

import asyncpg
import pytest
from standardwebhooks import Webhook

from kernelfeed.errors import KernelfeedError, UsageError
from kernelfeed.infra.database import Database
from kernelfeed.infra.encryption import new_key
from kernelfeed.infra.schema import migrate, pending_migrations
from kernelfeed.infra.settings import Settings
from tests.compatibility.releases import RELEASES, Release
from tests.support.commands import kernelfeed
from tests.support.events import announce, published, restart
from tests.support.servers import ENCRYPTION_KEY
from tests.support.waiting import until

TABLE_FILE = "SELECT pg_read_binary_file(pg_relation_filepath('subscriptions'))"


async def test_a_released_database_is_encrypted_whole_or_left_as_it_was(servers, monkeypatch):
    release = Release(RELEASES / "0.1.0")
    url = await servers.fresh_database("released", "template0")
    connection = await asyncpg.connect(url)
    await connection.execute(release.dump())
    await connection.close()
    clear = [release.facts()["receiver"], *release.facts()["secrets"].values()]

    async def on_disk(pool):
        await pool.execute("CHECKPOINT")
        stored = await pool.fetchval(TABLE_FILE)
        return [text for text in clear if text.encode() in stored]

    async with Database.open(Settings(database_url=url)) as database:
        pending = await pending_migrations(database.pool)
        with pytest.raises(UsageError, match="KERNELFEED_ENCRYPTION_KEY is not set"):
            await migrate(database, Settings(encryption_key=None))
        assert await pending_migrations(database.pool) == pending
        assert await on_disk(database.pool) == clear
        await migrate(database)
        assert await on_disk(database.pool) == []


async def test_a_key_is_replaced_by_putting_the_new_one_first(
    announcing, subscriber, receiver, monkeypatch
):
    hook = await subscriber.subscribe(f"{receiver.url}/hook")
    rotated, key = await subscriber.rotate_secret(hook.id), new_key()
    monkeypatch.setenv("KERNELFEED_ENCRYPTION_KEY", f"{key}, {ENCRYPTION_KEY}")
    await kernelfeed("migrate")
    await restart(announcing, monkeypatch, encryption_key=key)
    await announce(announcing, published())
    (delivery,) = await receiver.got(1)
    for secret in (hook.secret, rotated.secret):
        Webhook(secret).verify(delivery.body, delivery.headers)


async def test_under_another_key_a_webhook_says_so_and_misses_nothing(
    announcing, subscriber, receiver, monkeypatch, caplog
):
    hook = await subscriber.subscribe(f"{receiver.url}/hook")
    await restart(announcing, monkeypatch, encryption_key=new_key())
    assert "does not fit 1 webhook" in (await kernelfeed("migrate")).err
    await subscriber.subscribe(f"{receiver.url}/new")
    ids = await announce(announcing, published())
    await receiver.got(1, "new")
    await until(lambda: "cannot be decrypted" in caplog.text)
    stuck = await subscriber.subscription(hook.id)
    assert (stuck.state, stuck.lag) == ("disabled", 1)
    assert "key that this deployment lacks" in stuck.disabled_reason
    with pytest.raises(KernelfeedError, match="puts that key back"):
        await subscriber.rotate_secret(hook.id)

    await restart(announcing, monkeypatch, encryption_key=ENCRYPTION_KEY)
    # As if its pause were over.
    await announcing.database.pool.execute("UPDATE subscriptions SET resume_at = now()")
    (delivery,) = await receiver.got(1)
    assert Webhook(hook.secret).verify(delivery.body, delivery.headers)["id"] == ids[0]


@pytest.mark.parametrize("service", ["api", "notifier"])
@pytest.mark.parametrize(("key", "said"), [("", "is not set"), ("a pass phrase", "32 bytes")])
async def test_a_service_does_not_start_without_a_key(
    stopped_system, monkeypatch, service, key, said
):
    monkeypatch.setenv("KERNELFEED_ENCRYPTION_KEY", key)
    with pytest.raises(UsageError, match=f"KERNELFEED_ENCRYPTION_KEY.*{said}"):
        await import_module(f"kernelfeed_{service}.app").run()
