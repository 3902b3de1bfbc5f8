from dataclasses import replace

from kernelfeed_notifier.webhooks.leases import lease_some, release
from tests.support.events import announce, published


async def test_a_notifier_that_lost_its_lease_cannot_undo_its_successors_work(
    announcing, subscriber, receiver
):
    await announce(announcing, published())
    await announcing.stop("notifier")
    hook, database = await subscriber.subscribe(receiver.url, after=0), announcing.database
    (frozen,) = await lease_some(database.pool, 0, [], 1)
    (successor,) = await lease_some(database.pool, 60, [], 1)
    await release(database, [replace(successor, position=1)], [])
    await release(database, [replace(frozen, disabled_reason="It timed out.")], [])
    stored = await subscriber.subscription(hook.id)
    assert (stored.position, stored.state) == (1, "active")
