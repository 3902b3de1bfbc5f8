import pytest

from tests.support.commands import kernelfeed
from tests.support.sol import row


@pytest.fixture
async def path(system, leaderboard):
    leaderboard.show(row(1, 0.05))
    await system.scrape(leaderboard)
    return f"/runs/{(await system.run_of(1))['id']}"


async def test_an_attestation_shows_on_its_run_and_changes_nothing_else(system, path):
    before, key = await system.get(path), await system.key("attest")
    said = {"type": "reproduced", "body": "Same\0here.", "measuredNs": "49.5 us"}
    answer = await system.http.post(f"{path}/attestations", json=said, headers=key)
    made = answer.json()
    assert answer.status_code == 201
    assert (made["author"], made["body"], made["measuredNs"]) == ("test", "Same\ufffdhere.", 49500)
    assert await system.get(path) == before | {"attestations": [made], "attestationCount": 1}


async def test_a_run_carries_its_newest_attestations_and_a_list_has_all(system, path):
    key = await system.key("attest")
    for number in range(23):
        await system.http.post(f"{path}/attestations", json={"body": str(number)}, headers=key)
    everything, run = await system.items(f"{path}/attestations", limit=5), await system.get(path)
    assert [int(each["body"]) for each in everything] == list(range(22, -1, -1))
    assert (run["attestations"], run["attestationCount"]) == (everything[:20], 23)


async def test_writing_needs_the_attest_scope_and_keeps_to_the_limits(system, path):
    key, other = await system.key("attest"), await system.key("rerun")
    for url in (f"{path}/attestations", f"{path}/reports"):
        for said, headers, status in [
            ({"body": "x"}, {}, 401),
            ({"body": "x"}, other, 403),
            ({"body": " "}, key, 422),
            ({"body": "x" * 4001}, key, 422),
            ({"body": "x", "evidence": "verified"}, key, 422),
            ({"body": "x", "evidenceUrl": "http://example.org"}, key, 422),
            ({"body": "x", "evidenceUrl": "javascript:alert(1)"}, key, 422),
            ({"body": "x", "evidenceUrl": "https://example.org@example.com"}, key, 422),
            ({"body": "x" * 4000, "evidenceUrl": "https://example.org/log"}, key, 201),
        ]:
            answer = await system.http.post(url, json=said, headers=headers)
            assert answer.status_code == status, (url, said)
        once = await system.key("attest", rate_limit=1)
        answers = [await system.http.post(url, json={"body": "x"}, headers=once) for _ in range(2)]
        assert [answer.status_code for answer in answers] == [201, 429]


async def test_only_an_admin_reads_reports_or_hides_anything(system, path):
    key, admin = await system.key("attest"), await system.key("admin")
    for kind in ("attestations", "reports"):
        made = (await system.http.post(f"{path}/{kind}", json={"body": "x"}, headers=key)).json()
        listing = f"{path}/attestations" if kind == "attestations" else "/reports"
        assert (await system.http.get(listing, headers=admin)).json()["items"] == [made]
        assert (await system.http.delete(f"/{kind}/{made['id']}", headers=key)).status_code == 403
        assert (await system.http.delete(f"/{kind}/{made['id']}", headers=admin)).status_code == 204
        assert (await system.http.get(listing, headers=admin)).json()["items"] == []
    assert (await system.http.get("/reports", headers=key)).status_code == 403
    assert (await system.get(path))["attestationCount"] == 0


async def test_a_report_reaches_review_as_text_until_it_is_hidden(system, path):
    said = {"reason": "gaming", "body": "It caches \x1b[2Jits output.\n[red]Look[/red]"}
    made = await system.http.post(f"{path}/reports", json=said, headers=await system.key("attest"))
    report = made.json()
    shown = (await kernelfeed("review")).out
    assert all(fact in shown for fact in (report["id"], "gaming", "[red]Look[/red]"))
    assert "\x1b" not in shown
    await kernelfeed("review", "hide", report["id"])
    assert "Nothing awaits" in (await kernelfeed("review")).out
    await kernelfeed("review", "hide", report["id"], "--undo")
    assert (await kernelfeed("review", "--json")).json()["reports"] == [report]
