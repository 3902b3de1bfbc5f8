from uuid import uuid4

import pytest

from kernelfeed.errors import RateLimitedError
from kernelfeed_api.access import limit_rate
from kernelfeed_api.backend import Backend
from kernelfeed_api.settings import ApiSettings
from tests.support.commands import kernelfeed


async def test_an_operator_can_make_reading_need_a_key(stopped_system, monkeypatch):
    monkeypatch.setenv("KERNELFEED_PUBLIC_READS", "false")
    await stopped_system.start("api")
    http = stopped_system.http
    key = (await kernelfeed("keys", "create", "viewer", "--json")).json()
    headers = {"Authorization": f"Bearer {key['key']}"}
    assert (await http.get("/runs")).json()["code"] == "MISSING_KEY"
    assert "Set KERNELFEED_API_KEY" in (await kernelfeed("runs", expect=1)).err
    assert (await http.post("/reruns", headers=headers)).json()["code"] == "MISSING_SCOPE"
    assert (await http.get("/runs", headers=headers)).is_success
    assert key["key"] not in str(await stopped_system.database.pool.fetch("SELECT * FROM api_keys"))
    await kernelfeed("keys", "revoke", key["id"])
    assert (await http.get("/runs", headers=headers)).json()["code"] == "INVALID_KEY"


async def test_a_rate_limit_says_when_to_come_back(database, bus):
    backend = Backend(ApiSettings(), database, bus)
    for who in ("a", "a", "b"):
        await limit_rate(backend, who, 2, 60)
    with pytest.raises(RateLimitedError) as refusal:
        await limit_rate(backend, "a", 2, 60)
    assert 0 < refusal.value.retry_after <= 60


async def test_a_key_spends_only_its_own_rate_limit_and_only_on_writes(stopped_system):
    await stopped_system.start("api")
    one, other = [await stopped_system.key("admin", rate_limit=1) for _ in range(2)]
    http, nothing = stopped_system.http, f"/reports/{uuid4()}"
    assert (await http.get("/reports", headers=one)).status_code == 200
    answers = [await http.delete(nothing, headers=key) for key in (one, one, other)]
    assert [answer.status_code for answer in answers] == [404, 429, 404]
    assert (await http.get("/reports", headers=one)).status_code == 200


async def test_an_outage_is_a_503_and_not_ready(stopped_system, monkeypatch):
    monkeypatch.setenv("KERNELFEED_REDIS_URL", "redis://127.0.0.1:1")
    await stopped_system.start("api")
    for url in (f"{stopped_system.url}/readyz", "/status"):
        response = await stopped_system.http.get(url)
        assert (response.status_code, response.json()["code"]) == (503, "UNAVAILABLE")
