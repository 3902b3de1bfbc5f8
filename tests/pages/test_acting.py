"""What someone who has signed in does, in Chromium."""

import pytest

from kernelfeed.infra.api_keys import create_key, revoke_key
from tests.support.commands import kernelfeed
from tests.support.pages import sign_in
from tests.support.reruns import WRONG, bundle_json
from tests.support.sol import row
from tests.support.waiting import until

expect = pytest.importorskip("playwright.async_api").expect


@pytest.fixture
async def run(system, leaderboard):
    leaderboard.show(row(1, 0.05))
    await system.scrape(leaderboard)
    return f"/runs/{(await system.run_of(1))['id']}"


async def test_someone_signs_in_asks_for_a_rerun_and_cancels_it(
    reruns, refused_tab, site, serious_faults
):
    tab, system = refused_tab, reruns.system
    claim = await reruns.plant_claim("NVIDIA B200", 1000)
    _, secret = await create_key(system.database.pool, "ann", ["rerun"])
    await tab.goto(f"/runs/{claim}")
    await tab.get_by_role("link", name="Ask for a rerun").click()
    await tab.get_by_label("API key").fill(secret)
    await tab.keyboard.press("Enter")
    await tab.get_by_label("Hardware").fill("?")
    await tab.keyboard.press("Enter")
    await expect(tab.get_by_text("is a name such as B200")).to_be_visible()
    await expect(tab.get_by_label("Hardware")).to_have_value("?")
    assert await serious_faults(tab) == []
    await tab.get_by_label("Hardware").fill("")
    await tab.get_by_role("button", name="Queue the rerun").dblclick()
    await expect(tab.locator(".measure")).to_contain_text("Queued at place 1")
    await expect(tab.locator(".hero")).to_contain_text("There is no estimate. No worker")
    await expect(tab.locator(".lede")).to_contain_text(bundle_json()["solution"]["name"])
    assert await serious_faults(tab) == []
    (rerun,) = await system.items("/reruns")

    await site.send("/sign-in", key=(await create_key(system.database.pool, "bob", ["rerun"]))[1])
    assert "Cancel this rerun" not in (await site.page(f"/reruns/{rerun['id']}")).text
    assert (await site.send(f"/reruns/{rerun['id']}/cancel")).status == 403

    await tab.get_by_role("button", name="Cancel this rerun").click()
    await expect(tab.locator("#state")).to_have_text("Cancelled")
    await tab.goto("/reruns")
    await expect(tab.get_by_role("row", name="cancelled")).to_contain_text(rerun["solution"])


async def test_a_disputed_run_is_called_so_until_an_admin_reviews_it(
    reruns, worker, cpu_harness, run, site, tab, serious_faults
):
    system = reruns.system
    claim = await reruns.plant_claim(cpu_harness.hardware, 10**6, bundle_json(WRONG))
    assert (await reruns.finish(run=claim))["verdict"] == "incorrect"
    await site.send(f"{run}/report", reason="gaming", body="<b>It peeks.</b>")
    await tab.goto("/")
    await expect(tab.locator(".feed .tag.disputed")).to_have_text("disputed")
    assert "retracted" not in await tab.locator(".feed").inner_text()

    await sign_in(tab, system, "admin")
    await tab.goto("/sign-in")
    await tab.get_by_role("link", name="Review held runs").click()
    held, reports = (tab.get_by_role("region", name=name) for name in ("Held runs", "Reports"))
    await expect(reports).to_contain_text("<b>It peeks.</b>")
    await tab.set_viewport_size({"width": 360, "height": 800})
    assert await serious_faults(tab) == []
    assert await tab.evaluate("document.documentElement.scrollWidth") <= 360
    await held.get_by_role("button", name="Accept").click()
    await expect(held).to_contain_text("No run is held.")
    await reports.get_by_label("Why it is retracted").fill("It reads the answers.")
    await tab.keyboard.press("Enter")
    await expect(reports.locator(".tag")).to_have_text("retracted")
    await reports.get_by_role("button", name="Close the report").click()
    await expect(reports).to_contain_text("No report is open.")
    await system.idle()
    assert (await reruns.run(claim))["rank"] == 1
    assert (await system.get(run))["retractionReason"] == "It reads the answers."


async def test_a_revoked_runners_verdict_heads_no_page(reruns, replaying, tab):
    harness = replaying()
    worker = await reruns.start_worker(harness)
    rerun = await reruns.finish(run=await reruns.plant_claim(harness.hardware, 10**9))
    await kernelfeed("runners", "revoke", worker.name)
    await tab.goto(f"/reruns/{rerun['id']}")
    await expect(tab.locator("#state")).to_have_text("Withdrawn")
    shown = [await tab.title(), await tab.locator(".hero").inner_text()]
    for path, part in (("/reruns", "table"), ("/", ".feed")):
        await tab.goto(path)
        shown.append(await tab.locator(part).inner_text())
    shown.append((await kernelfeed("reruns", "show", rerun["id"])).out)
    for text in map(str.lower, shown):
        assert ("withdrawn" in text, rerun["verdict"] in text) == (True, False), text


async def test_a_double_click_publishes_one_note(system, run, tab):
    await tab.goto(f"{run}/attest")
    await tab.get_by_label("What you did and saw").fill("Same here.")
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"

    async def click_and_wait_for(requests):
        await tab.mouse.click(button["x"] + 5, button["y"] + 5)

        async def arrived():
            return await system.database.pool.fetchval(waiting) >= requests

        await until(arrived)

    await tab.get_by_role("button", name="Publish").scroll_into_view_if_needed()
    button = await tab.get_by_role("button", name="Publish").bounding_box()
    # The first answer is held back, as a slow network would.
    async with system.database.transaction() as transaction:
        await transaction.execute("LOCK attestations")
        await click_and_wait_for(1)
        await click_and_wait_for(2)
    await expect(tab.locator(".notes li")).to_have_count(1)
    assert len((await system.get(run))["attestations"]) == 1


async def test_a_form_that_is_refused_for_its_key_is_sent_by_signing_in(
    system, run, refused_tab, monkeypatch, serious_faults
):
    tab, pool = refused_tab, system.database.pool
    monkeypatch.setenv("KERNELFEED_PUBLIC_READS", "false")
    await system.stop("api")
    await system.start("api")
    key = await sign_in(tab, system, "attest")
    await tab.goto(f"{run}/attest")
    await tab.get_by_label("Reproduced", exact=True).check()
    await tab.get_by_label("What you did and saw").fill("An hour’s\n<work>")
    await revoke_key(pool, key.id)
    await tab.get_by_role("button", name="Publish").click()
    for secret in ("kf_wrong", (await create_key(pool, "new", ["attest"]))[1]):
        await expect(tab.get_by_label("What you wrote")).to_have_value("An hour’s\n<work>")
        assert await serious_faults(tab) == []
        await tab.get_by_label("API key").fill(secret)
        async with tab.expect_navigation():
            await tab.get_by_role("button", name="Sign in and send it").click()
    await expect(tab.locator(".notes li")).to_contain_text("Reproduced new")
    await expect(tab.locator(".notes .said")).to_have_text("An hour’s\n<work>")


async def test_a_form_that_meets_an_outage_can_be_sent_again(run, refused_tab, monkeypatch):
    async def out(*_):
        raise ConnectionError

    tab = refused_tab
    await tab.goto(f"{run}/report")
    await tab.get_by_label("Details").fill("It peeks.")
    with monkeypatch.context() as outage:
        outage.setattr("kernelfeed_api.pages.visitors.find_run_id", out)
        await tab.get_by_role("button", name="Send the report").click()
        await expect(tab.get_by_label("What you wrote")).to_have_value("It peeks.")
    await tab.get_by_role("button", name="Send it again").click()
    await expect(tab.get_by_role("heading", level=1)).to_have_text("Your report was sent")


async def test_after_signing_out_back_shows_nothing_private(system, run, refused_tab, monkeypatch):
    tab = refused_tab
    monkeypatch.setenv("KERNELFEED_PUBLIC_READS", "false")
    await system.stop("api")
    await system.start("api")
    await sign_in(tab, system, "subscribe")
    for path in (f"/api/v1{run}", run, "/sign-in"):
        await tab.goto(path)
    async with tab.expect_navigation():
        await tab.get_by_role("button", name="Sign out").click()
    await tab.go_back()
    for _ in range(2):
        await tab.go_back()
        await expect(tab.locator("body")).to_contain_text("MISSING_KEY")
        assert "user-1" not in await tab.content()
