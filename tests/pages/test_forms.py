import asyncio
from uuid import uuid4

import pytest

from kernelfeed.catalog.community import open_reports
from kernelfeed.infra.api_keys import create_key, revoke_key
from kernelfeed_api.access import network_of
from tests.support.sol import row


@pytest.fixture
async def run(system, leaderboard):
    leaderboard.show(row(1, 0.05))
    await system.scrape(leaderboard)
    return f"/runs/{(await system.run_of(1))['id']}"


@pytest.fixture
def restart(system, monkeypatch):
    async def with_settings(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"KERNELFEED_{name.upper()}", str(value))
        await system.stop("api")
        await system.start("api")

    return with_settings


async def stored(system):
    count = "SELECT (SELECT count(*) FROM attestations) + (SELECT count(*) FROM reports)"
    return await system.database.pool.fetchval(count)


async def test_a_note_is_public_and_a_report_is_not(system, site, run):
    said = {"type": "reproduced", "body": "Same\r\nhere", "measuredNs": "49.5 us", "hardware": ""}
    page = await site.send(f"{run}/attest", **said)
    assert "Reproduced Anonymous · 49.5 µs" in page.text
    assert "This run is reported." in page.text
    assert (await system.get(run))["attestations"][0]["body"] == "Same\nhere"
    assert "Same here" in (await site.page(f"{run}/notes")).text

    page = await site.send(f"{run}/report", reason="gaming", body="It peeks.", contact="ada")
    assert "Your report was sent" in page.text
    (report,) = (await open_reports(system.database.pool, 10)).items
    assert (report.reason, report.body, report.contact) == ("gaming", "It peeks.", "ada")
    assert "It peeks" not in (await site.page(run)).text


async def test_a_form_is_taken_only_from_this_site(system, site, run):
    await site.send("/sign-in", key=(await create_key(system.database.pool, "admin", ["admin"]))[1])
    forms = [f"{run}/{form}" for form in ("attest", "report", "rerun", "accept", "retract")]
    forms += [f"/reruns/{uuid4()}/cancel", f"/reports/{uuid4()}/close"]
    for path in (*forms, "/sign-in", "/sign-out"):
        for headers in (
            {"Sec-Fetch-Site": "cross-site", "Origin": system.url},
            {"Sec-Fetch-Site": "same-site"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {},
        ):
            page = await site.send(path, headers, body="x")
            assert (page.status, "CROSS_SITE_FORM" in page.text) == (403, True), (path, headers)
            assert "Send it again" not in page.text
    assert await stored(system) == 0
    assert (await site.send(f"{run}/attest", {"Origin": system.url}, body="x")).status == 200


async def test_a_refused_form_says_why_and_keeps_what_was_typed(system, site, run):
    for fields, fault in [
        ({"evidenceUrl": "http://example.org"}, "A URL must be https."),
        ({"measuredNs": "25.8"}, "as in 25.8 us"),
        ({"author": "x" * 101}, "at most 100 characters"),
        ({"type": "verified"}, "Input should be"),
        ({"body": " "}, "Fill this in."),
    ]:
        page = await site.send(f"{run}/attest", **{"body": "My words", "hardware": "H"} | fields)
        assert (page.status, fault in page.text) == (422, True), page.text
        assert "H" in [attributes.get("value") for _, attributes in page.tags]
    assert (await site.send(f"{run}/report", body="x" * 70_000)).status == 413
    assert await stored(system) == 0
    assert (await site.send(f"{run}/report", body="🙂" * 4000)).status == 200


@pytest.mark.parametrize("limit", ["forms_per_address", "forms_in_all"])
async def test_forms_without_a_key_share_a_rate_limit(system, site, run, restart, limit):
    await restart(**{limit: 2})
    kinds = ("attest", "report", "attest")
    *taken, refused = [
        await site.send(f"{run}/{kind}", body=f"My words, {n}") for n, kind in enumerate(kinds)
    ]
    assert [page.status for page in (*taken, refused)] == [200, 200, 429]
    assert "My words" in refused.text
    assert int(refused.response.headers["Retry-After"]) > 0
    assert await stored(system) == 2


@pytest.mark.parametrize("kind", ["attest", "report"])
async def test_a_form_that_is_sent_twice_counts_once(system, site, run, restart, kind):
    await restart(forms_per_address=2)
    twice = await asyncio.gather(*(site.send(f"{run}/{kind}", body="Mine") for _ in range(4)))
    assert ([page.status for page in twice], await stored(system)) == ([200] * 4, 1)
    await site.send(f"{run}/{kind}", body="Mine", evidenceUrl="https://bench.example/log")
    assert await stored(system) == 2


def test_an_ipv6_network_counts_as_one_sender():
    assert network_of("2001:db8::1") == network_of("2001:db8::2") != network_of("2001:db8:1::1")
    assert network_of("::ffff:192.0.2.1") == network_of("192.0.2.1") != network_of("192.0.2.2")


async def test_closed_forms_need_a_key_that_may_attest(system, site, run, restart):
    await restart(public_forms=False)
    assert (await site.send(f"{run}/attest", body="x")).status == 401
    for scope, status in (("rerun", 403), ("attest", 200)):
        _, secret = await create_key(system.database.pool, "ada’s key", [scope])
        await site.send("/sign-in", key=secret)
        page = await site.send(f"{run}/attest", body="x")
        assert page.status == status
    assert "Note ada’s key" in page.text
    assert await stored(system) == 1


async def test_a_closed_catalog_shows_no_page_until_one_signs_in(system, site, run, restart):
    key = (await system.get(run))["comparisonKey"]
    await restart(public_reads=False)
    paths = ["/", "/runs", run, f"{run}/notes", f"{run}/attest", f"/groups/{key}", "/operations"]
    paths += ["/operations/001-scaled-rmsnorm", "/authors/user-1", "/compare", "/reruns", "/status"]
    for path in paths:
        assert "not open to the public" in (await site.page(path, 401)).text
    assert (await site.send(f"{run}/attest", body="x")).status == 401
    asked = await site.page("/compare?run=a&run=b", 401)
    assert (
        "input",
        {"type": "hidden", "name": "then", "value": "/compare?run=a&run=b"},
    ) in asked.tags
    assert (await site.send("/sign-in", key="kf_wrong")).status == 403

    made, secret = await create_key(system.database.pool, "reader", ["subscribe"])
    for then, arrival in ((run, run), ("//127.0.0.1:1", "/"), ("/\\127.0.0.1:1", "/")):
        page = await site.send("/sign-in", key=secret, then=then)
        assert page.response.history[0].headers["Location"] == arrival
    assert "HttpOnly" in page.response.history[0].headers["Set-Cookie"]
    for path in paths:
        await site.page(path)
    await revoke_key(system.database.pool, made.id)
    await site.page(run, 401)
    await site.send("/sign-out")
    assert not site.http.cookies
