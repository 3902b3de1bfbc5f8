"""Every route is walked with every wrong key, so that a new one cannot be open by accident."""

import re

import pytest
from fastapi.routing import iter_route_contexts

from kernelfeed.infra.api_keys import create_key, revoke_key
from kernelfeed.models.keys import SCOPES
from kernelfeed_api.app import create_app
from kernelfeed_api.backend import Backend
from kernelfeed_api.settings import ApiSettings
from tests.support.reruns import bundle_json

# These hold nothing of the catalog.
OPEN = {
    "GET /healthz",
    "GET /readyz",
    "GET /llms.txt",
    "GET /openapi.json",
    "GET /static/{name}",
    "GET /sign-in",
    "POST /sign-in",
    "POST /sign-out",
}
# The first that matches gives a route's scope. Any other GET is a read, which any key may do.
SCOPED = {
    r"\w+ /api/v1/subscriptions.*": "subscribe",
    r"(POST|DELETE) /api/v1/reruns.*": "rerun",
    r"(GET|POST) /runs/\{reference\}/rerun|POST /reruns/.*": "rerun",
    r"GET /review|POST /runs/\{reference\}/(accept|retract)|POST /reports/.*": "admin",
    r"POST /api/v1/runs/\{reference\}/(attestations|reports)": "attest",
    r"(GET|POST) /runs/\{reference\}/(attest|report)": "attest",
    r"(GET|DELETE) /api/v1/reports.*|DELETE /api/v1/attestations/.*": "admin",
}
ANY_ID = "01900000-0000-7000-8000-000000000000"


def routes():
    app = create_app(Backend(ApiSettings(), None, None))
    found = iter_route_contexts(app.routes)
    return sorted(f"{method} {r.path}" for r in found for method in r.methods - {"HEAD"})


def scope_of(route):
    return next((scope for pattern, scope in SCOPED.items() if re.fullmatch(pattern, route)), None)


async def status_of(system, route, secret=None, given_id=ANY_ID):
    """The key goes both as a header and as the pages' cookie."""
    method, path = route.split()
    headers = {"Origin": system.url, "Sec-Fetch-Site": "same-origin"}
    if secret:
        headers |= {"Authorization": f"Bearer {secret}", "Cookie": f"kernelfeed_key={secret}"}
    url = system.url + re.sub(r"\{\w+\}", given_id, path)
    body = {"json": {"after": 0}} if path.endswith("/replay") else {}
    async with system.http.stream(method, url, headers=headers, **body) as response:
        return response.status_code


async def secret_with(system, *scopes):
    return (await create_key(system.database.pool, "walker", scopes, 10_000))[1]


@pytest.fixture
async def private(stopped_system, monkeypatch):
    monkeypatch.setenv("KERNELFEED_PUBLIC_READS", "false")
    monkeypatch.setenv("KERNELFEED_WEBHOOK_ALLOW", "127.0.0.1")
    await stopped_system.start("api")
    return stopped_system


def test_every_write_has_a_scope():
    assert set(routes()) >= OPEN
    writes = [route for route in routes() if not route.startswith("GET") and route not in OPEN]
    assert [route for route in writes if scope_of(route) is None] == []


async def test_a_private_catalog_turns_away_no_key_an_unknown_key_and_a_revoked_key(private):
    key, revoked = await create_key(private.database.pool, "gone", SCOPES)
    await revoke_key(private.database.pool, key.id)
    for route in sorted(set(routes()) - OPEN):
        for secret in (None, "kf_unknown", revoked):
            assert await status_of(private, route, secret) == 401, route


async def test_public_reading_opens_no_scoped_route(stopped_system, monkeypatch):
    monkeypatch.setenv("KERNELFEED_PUBLIC_FORMS", "false")
    await stopped_system.start("api")
    for route in routes():
        refused = await status_of(stopped_system, route) == 401
        assert refused == bool(scope_of(route)), route


async def test_each_scope_opens_its_own_routes_and_no_other(stopped_system, monkeypatch):
    monkeypatch.setenv("KERNELFEED_PUBLIC_FORMS", "false")
    await stopped_system.start("api")
    for scope in SCOPES:
        secret = await secret_with(stopped_system, scope)
        for route in filter(scope_of, routes()):
            status = await status_of(stopped_system, route, secret)
            assert (status == 403) == (scope not in ("admin", scope_of(route))), (scope, route)
            assert status not in (401, 500), (scope, route)


async def test_another_owners_key_reaches_no_subscription_and_cancels_no_rerun(private):
    owner, other = [await secret_with(private, "subscribe", "rerun") for _ in range(2)]
    headers = {"Authorization": f"Bearer {owner}"}
    hook = await private.http.post(
        "/subscriptions", json={"url": "http://127.0.0.1:1/hook"}, headers=headers
    )
    rerun = await private.http.post("/reruns", json={"bundle": bundle_json()}, headers=headers)
    owned = {route: hook.json()["id"] for route in routes() if "{subscription_id}" in route}
    owned["DELETE /api/v1/reruns/{rerun_id}"] = rerun.json()["id"]
    assert len(owned) > 1
    for route, given_id in owned.items():
        assert await status_of(private, route, other, given_id) in (403, 404), route
    for route, given_id in sorted(owned.items(), reverse=True):
        if "{delivery_id}" not in route:
            assert await status_of(private, route, owner, given_id) < 300, route


async def test_a_delivery_cannot_be_read_through_another_subscription(private):
    http, keys = private.http, [await private.key("subscribe") for _ in range(2)]
    hook = {"url": "http://127.0.0.1:1/hook"}
    owners, others = [
        f"/subscriptions/{(await http.post('/subscriptions', json=hook, headers=key)).json()['id']}"
        for key in keys
    ]
    delivery = (await http.post(f"{owners}/test", headers=keys[0])).json()["id"]
    for path, key, status in ((owners, keys[0], 200), (others, keys[1], 404)):
        assert (await http.get(f"{path}/deliveries/{delivery}", headers=key)).status_code == status


async def test_the_pages_cookie_reads_the_api_and_never_writes_to_it(private):
    cookie = {"Cookie": f"kernelfeed_key={await secret_with(private, 'admin')}"}
    assert (await private.http.get("/runs", headers=cookie)).is_success
    for route in filter(scope_of, routes()):
        method, path = route.split()
        if path.startswith("/api/"):
            url = private.url + re.sub(r"\{\w+\}", ANY_ID, path)
            assert (await private.http.request(method, url, headers=cookie)).status_code == 401
