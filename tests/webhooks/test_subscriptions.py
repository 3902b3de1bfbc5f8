import pytest

from kernelfeed import AsyncClient
from kernelfeed.errors import KernelfeedError
from kernelfeed.events import subscriptions
from kernelfeed.infra.api_keys import create_key, revoke_key
from tests.support.events import announce, published, settled


async def test_a_key_sees_only_its_own(announcing, subscriber, receiver):
    hook = await subscriber.subscribe(f"{receiver.url}/hook")
    delivery = await subscriber.send_test(hook.id)
    admin = await announcing.key()
    assert (await announcing.http.get("/subscriptions", headers=admin)).json()["items"] == []
    for method, path in (
        ("GET", ""),
        ("DELETE", ""),
        ("GET", "/deliveries"),
        ("GET", f"/deliveries/{delivery.id}"),
        *(("POST", f"/{action}") for action in ("test", "rotate-secret", "replay", "enable")),
    ):
        for headers, status in ((admin, 404), (await announcing.key("rerun"), 403), (None, 401)):
            response = await announcing.http.request(
                method, f"/subscriptions/{hook.id}{path}", headers=headers, json={"after": 0}
            )
            assert response.status_code == status, path
    assert [each.id async for each in subscriber.subscriptions()] == [hook.id]


async def test_the_secret_is_shown_once_and_lists_are_paged(announcing, receiver):
    key, http = await announcing.key("subscribe"), announcing.http
    asked = {"url": receiver.url, "filter": {"type": "run.published", "maxRank": 1}}
    made = [(await http.post("/subscriptions", json=asked, headers=key)).json() for _ in range(3)]
    assert made[0]["filter"]["type"] == ["kernelfeed.run.published"]
    assert made[0]["secret"].startswith("whsec_")
    http.headers.update(key)
    listed = await announcing.items("/subscriptions", limit=2)
    assert listed == [{k: v for k, v in each.items() if k != "secret"} for each in made]


async def test_it_starts_from_now_or_from_a_position(announcing, subscriber, receiver):
    ids = await announce(announcing, published(), published())
    hooks = [
        await subscriber.subscribe(f"{receiver.url}/now"),
        await subscriber.subscribe(f"{receiver.url}/before", after=1),
    ]
    ids += await announce(announcing, published())
    for hook in hooks:
        await settled(subscriber, hook)
    assert (receiver.ids("now"), receiver.ids("before")) == (ids[2:], ids[1:])


async def test_deleting_it_or_revoking_its_key_stops_it(announcing, subscriber, receiver):
    key, secret = await create_key(announcing.database.pool, "leaver", ["subscribe"])
    async with AsyncClient(announcing.url, secret) as leaver:
        await leaver.subscribe(f"{receiver.url}/revoked")
    await revoke_key(announcing.database.pool, key.id)
    await subscriber.unsubscribe((await subscriber.subscribe(f"{receiver.url}/deleted")).id)
    kept = await subscriber.subscribe(f"{receiver.url}/kept")
    await announce(announcing, published())
    await settled(subscriber, kept)
    assert list(receiver.received) == ["kept"]


async def test_what_cannot_work_is_refused_by_name(announcing, subscriber, receiver, monkeypatch):
    key = await announcing.key("subscribe")
    for changes, named in (
        ({"url": "mailto:ada"}, "url: it must start with"),
        ({"url": f"{receiver.url}/{'a' * 2000}"}, "url"),
        ({"url": f"{receiver.url}/\x00"}, "control character"),
        ({"format": "irc"}, "format"),
        ({"filters": {}}, "filters"),
        ({"filter": {"author": 7}}, "filter.author"),
        ({"filter": {"author": "\x00"}}, "filter.author"),
        ({"filter": {"type": [7]}}, "filter.type"),
    ):
        asked = {"url": receiver.url} | changes
        response = await announcing.http.post("/subscriptions", json=asked, headers=key)
        assert response.status_code == 422
        assert named in response.json()["detail"]
    monkeypatch.setattr(subscriptions, "MAX_PER_KEY", 1)
    await subscriber.subscribe(receiver.url)
    with pytest.raises(KernelfeedError, match="at most 1 webhooks"):
        await subscriber.subscribe(receiver.url)


async def test_loopback_is_refused_unless_it_is_allowed(stopped_system, receiver):
    await stopped_system.start("api")
    key = await stopped_system.key("subscribe")
    response = await stopped_system.http.post(
        "/subscriptions", json={"url": receiver.url}, headers=key
    )
    assert (response.status_code, response.json()["code"]) == (422, "FORBIDDEN_ADDRESS")
