import asyncio
import logging

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from kernelfeed import verify_webhook
from kernelfeed.errors import KernelfeedError
from kernelfeed.infra.telemetry.tracing import span
from kernelfeed_notifier import app as notifier
from tests.support.events import announce, published, restart, settled
from tests.support.receiver import HANG, HANG_UP
from tests.support.waiting import until


@pytest.fixture
async def hook(subscriber, receiver):
    return await subscriber.subscribe(f"{receiver.url}/hook")


async def log_of(subscriber, hook):
    """Oldest first."""
    return [each async for each in subscriber.deliveries(hook.id)][::-1]


async def test_the_standard_package_verifies_a_delivery(announcing, hook, receiver):
    await announce(announcing, published("Zoë"))
    (got,) = await receiver.got(1)
    (event,) = await announcing.events()
    assert Webhook(hook.secret).verify(got.body, got.headers) == event
    assert got.headers["webhook-id"] == event["id"]
    assert verify_webhook(got.body, got.headers, hook.secret).run.author == "Zoë"
    with pytest.raises(KernelfeedError, match="not genuine"):
        verify_webhook(got.body.replace(b"25829", b"1"), got.headers, hook.secret)


async def test_both_secrets_verify_until_the_overlap_ends(announcing, subscriber, hook, receiver):
    rotated = await subscriber.rotate_secret(hook.id)
    assert rotated.secret != hook.secret
    await announce(announcing, published())
    (during,) = await receiver.got(1)
    for secret in (hook.secret, rotated.secret):
        Webhook(secret).verify(during.body, during.headers)

    newest = await subscriber.rotate_secret(hook.id, overlap_seconds=0)
    await announce(announcing, published())
    _, after = await receiver.got(2)
    Webhook(newest.secret).verify(after.body, after.headers)
    with pytest.raises(WebhookVerificationError):
        Webhook(rotated.secret).verify(after.body, after.headers)


async def test_a_500_is_retried_with_the_same_id(announcing, subscriber, hook, receiver):
    receiver.answer("hook", 500, 500, 200)
    ids = await announce(announcing, published())
    assert (await settled(subscriber, hook)).state == "active"
    assert receiver.ids() == ids * 3
    (entry,) = await log_of(subscriber, hook)
    assert (entry.state, entry.attempts, entry.status, entry.error) == ("delivered", 3, 200, None)


async def test_a_410_disables_it_and_enabling_loses_nothing(announcing, subscriber, hook, receiver):
    receiver.answer("hook", 410, 204)
    ids = await announce(announcing, published(), published())
    disabled = await settled(subscriber, hook)
    assert (disabled.state, disabled.pending, disabled.lag) == ("disabled", 1, 1)
    assert "410" in disabled.disabled_reason
    await subscriber.enable(hook.id)
    await settled(subscriber, hook)
    assert receiver.ids() == [ids[0], *ids]


async def test_a_429_leaves_the_endpoint_alone_for_as_long_as_it_asks(announcing, hook, receiver):
    receiver.answer("hook", (429, {"Retry-After": "2"}), 204)
    ids = await announce(announcing, published(), published())
    refused, retried, _ = await receiver.got(3)
    assert retried.at - refused.at >= 2
    assert receiver.ids() == [ids[0], *ids]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (500, "HTTP 500"),
        ((307, {"Location": "/elsewhere"}), "Redirects are not followed"),
        (HANG, "No answer within 0.3 s"),
        (HANG_UP, "hung up"),
    ],
)
async def test_a_long_failure_disables_it_and_says_why(
    announcing, subscriber, hook, receiver, monkeypatch, answer, cause
):
    if answer == HANG:
        await restart(announcing, monkeypatch, webhook_timeout=0.3)
    receiver.answer("hook", answer)
    await announce(announcing, published())
    disabled = await settled(subscriber, hook)
    assert disabled.state == "disabled"
    assert cause in disabled.disabled_reason
    assert [entry.attempts for entry in await log_of(subscriber, hook)] == [4]
    assert list(receiver.received) == ["hook"]


async def test_one_event_that_always_fails_holds_up_no_other(
    announcing, subscriber, hook, receiver
):
    receiver.answer("hook", lambda got: 500 if b"poison" in got.body else 204)
    await announce(announcing, published("poison"), published())
    assert (await settled(subscriber, hook)).disabled_reason is None
    assert [entry.state for entry in await log_of(subscriber, hook)] == ["failed", "delivered"]


async def test_a_retry_survives_a_restart_and_a_flush(
    announcing, subscriber, hook, receiver, monkeypatch
):
    monkeypatch.delenv("KERNELFEED_WEBHOOK_RETRIES")
    await restart(announcing, monkeypatch)
    receiver.answer("hook", 500, 204)
    ids = await announce(announcing, published())
    (waiting,) = await until(lambda: log_of(subscriber, hook))
    await announcing.stop("notifier")
    await announcing.bus.redis.flushall()
    await announcing.start("notifier")
    first, second = await receiver.got(2)
    assert second.at - first.at >= 5
    assert receiver.ids() == ids * 2
    assert 5 <= (waiting.next_attempt_at - waiting.attempted_at).total_seconds() <= 5.5


async def test_endpoints_that_hang_delay_no_other(announcing, subscriber, receiver, monkeypatch):
    await restart(announcing, monkeypatch, webhook_timeout=600)
    receiver.answer("stuck", HANG)
    for path in ["stuck"] * 20 + ["hook"]:
        await subscriber.subscribe(f"{receiver.url}/{path}")
    ids = await announce(announcing, published())
    await receiver.got(20, "stuck")
    ids += await announce(announcing, published(), published())
    await receiver.got(3)
    assert receiver.ids() == ids
    assert len(receiver.received["stuck"]) == 20
    receiver.released.set()


async def test_a_dead_endpoint_is_not_sent_a_whole_import(announcing, subscriber, hook, receiver):
    receiver.answer("hook", 500)
    await announce(announcing, *(published() for _ in range(500)))
    tries = await receiver.got(11)
    assert tries[10].at - tries[9].at >= 1
    assert (await subscriber.subscription(hook.id)).lag > 450


async def test_two_notifiers_send_each_event_once_and_in_order(announcing, subscriber, receiver):
    second = asyncio.create_task(notifier.run())
    hooks = [await subscriber.subscribe(f"{receiver.url}/{n}") for n in range(5)]
    ids = []
    for _ in range(10):
        ids += await announce(announcing, *(published() for _ in range(15)))
    await announcing.stop("notifier")
    for hook in hooks:
        await settled(subscriber, hook)
    second.cancel()
    await asyncio.wait([second])
    assert [receiver.ids(str(n)) for n in range(5)] == [ids] * 5


async def test_a_slow_answer_keeps_its_lease(announcing, subscriber, hook, receiver):
    second = asyncio.create_task(notifier.run())
    receiver.answer("hook", HANG)
    ids = await announce(announcing, published())
    await receiver.got(1)
    pool = announcing.database.pool
    first_end = await pool.fetchval("SELECT leased_until FROM subscriptions")
    await until(lambda: pool.fetchval("SELECT now() > $1::timestamptz + '1 s'", first_end))
    receiver.released.set()
    await settled(subscriber, hook)
    second.cancel()
    await asyncio.wait([second])
    assert receiver.ids() == ids


async def test_a_replay_sends_the_same_ids_even_during_a_delivery(
    announcing, subscriber, hook, receiver
):
    receiver.answer("hook", HANG)
    ids = await announce(announcing, published())
    await receiver.got(1)
    await subscriber.replay(hook.id, after=0)
    receiver.released.set()
    ids += await announce(announcing, published())
    await settled(subscriber, hook)
    await subscriber.replay(hook.id, after=1)
    await settled(subscriber, hook)
    assert receiver.ids() == [ids[0], ids[0], ids[1], ids[1]]


async def test_a_test_event_is_signed_tried_once_and_in_no_feed(
    announcing, subscriber, hook, receiver
):
    receiver.answer("hook", 500)
    queued = await subscriber.send_test(hook.id)
    assert (await settled(subscriber, hook)).state == "failing"
    (got,) = receiver.received["hook"]
    assert verify_webhook(got.body, got.headers, hook.secret).id == queued.event_id
    assert (await subscriber.delivery(hook.id, queued.id)).state == "failed"
    assert await announcing.events() == []


async def test_a_delivery_carries_its_events_trace(announcing, hook, receiver):
    with span("test", ["00-" + "ab" * 16 + "-" + "cd" * 8 + "-01"]):
        event = published()
    await announce(announcing, event)
    (got,) = await receiver.got(1)
    assert got.headers["traceparent"].split("-")[1] == "ab" * 16


async def test_neither_url_nor_secret_is_logged(
    announcing, subscriber, receiver, refusing_port, caplog
):
    caplog.set_level(logging.DEBUG)
    receiver.answer("t0ken", HANG_UP, (302, {"Location": "/t0ken"}), 410)
    for base in (receiver.url, f"http://user:t0ken@127.0.0.1:{refusing_port}"):
        hook = await subscriber.subscribe(f"{base}/t0ken")
        await announce(announcing, published())
        reason = (await settled(subscriber, hook)).disabled_reason
        told = f"{reason} {await log_of(subscriber, hook)} {[vars(r) for r in caplog.records]}"
        assert "a webhook was disabled" in told
        assert "t0ken" not in told
        assert hook.secret not in told
