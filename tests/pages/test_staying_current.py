"""A live page is current, or says that it is not."""

import asyncio

import pytest

from kernelfeed.infra.api_keys import revoke_key
from kernelfeed_scheduler import dispatch
from tests.support.pages import sign_in
from tests.support.reruns import bundle_json

expect = pytest.importorskip("playwright.async_api").expect
ALL_IS_WELL = "All that has been read is ranked and announced."


@pytest.fixture
async def tabs(reruns, chromium):
    """Opens each kind of live page."""
    rerun = await reruns.ask(bundle=bundle_json(), hardware="B200")
    browser = await chromium.new_context(base_url=reruns.system.url)

    async def opened(*paths):
        pages = []
        for path in paths or ("/", "/reruns", f"/reruns/{rerun['id']}", "/status"):
            pages.append(await browser.new_page())
            await pages[-1].goto(path)
        return pages

    return opened


async def test_while_the_server_is_stopped_every_live_page_says_so(system, tabs, serious_faults):
    pages = await tabs()
    await system.stop("api")
    for page in pages:
        await expect(page.get_by_role("alert")).to_contain_text("The server does not answer.")
        assert (await page.title()).startswith("Not current")
    assert await serious_faults(pages[-1]) == []
    await system.start("api")
    for page in pages:
        await expect(page.locator("#stale")).to_be_empty()
        assert not (await page.title()).startswith("Not current")


async def test_a_server_that_hangs_does_not_leave_the_status_saying_all_is_well(
    reruns, refused_tab, monkeypatch
):
    await refused_tab.goto("/status")
    await expect(refused_tab.get_by_text(ALL_IS_WELL)).to_be_visible()
    thawed = asyncio.Event()
    monkeypatch.setattr("kernelfeed_api.pages.views.status.status", lambda *_: thawed.wait())
    await expect(refused_tab.get_by_role("alert")).to_contain_text("This page is not current")
    await expect(refused_tab.get_by_text(ALL_IS_WELL)).to_be_hidden()
    thawed.set()


@pytest.mark.parametrize("public", [True, False], ids=["public", "private"])
async def test_once_its_key_is_revoked_every_live_page_says_so(system, tabs, monkeypatch, public):
    monkeypatch.setenv("KERNELFEED_PUBLIC_READS", str(public))
    await system.stop("api")
    await system.start("api")
    key = await sign_in(*await tabs("/sign-in"), system, "rerun")
    pages = await tabs()
    await revoke_key(system.database.pool, key.id)
    for page in pages:
        await expect(page.get_by_text("Your key has been revoked")).to_be_visible()


async def test_a_frozen_scheduler_leads_the_status_and_shows_on_the_queue(
    system, tabs, monkeypatch
):
    _, *pages, status = await tabs()
    frozen, thawed = asyncio.Event(), asyncio.Event()

    async def freeze(_):
        frozen.set()
        await thawed.wait()

    with monkeypatch.context() as freezing:
        freezing.setattr(dispatch, "dispatch_queued", freeze)
        await frozen.wait()
        await system.database.pool.execute("UPDATE attached_workers SET sweep_due = now()")
        await expect(status.locator("#faults li")).to_have_text(
            [
                "No scheduler is running, so no rerun starts or ends.",
                "No attached worker can run 1 rerun, for nvidia-b200 hardware.",
            ]
        )
        await expect(status.get_by_text(ALL_IS_WELL)).to_have_count(0)
        for page in pages:
            await expect(page.locator("#warnings")).to_contain_text("No scheduler is running")
    thawed.set()
    for page in pages:
        await expect(page.locator("#warnings")).to_be_empty()


async def test_a_selection_and_the_focus_neither_freeze_a_page_nor_are_lost(reruns, replaying, tab):
    harness = replaying(held=True)
    await reruns.start_worker(harness)
    rerun = await reruns.ask(run=await reruns.plant_claim(harness.hardware, 10**9))
    await tab.goto(f"/reruns/{rerun['id']}")
    await expect(tab.locator("#state")).to_have_text("Running")
    link = tab.get_by_role("link", name="The run that it checks")
    await tab.keyboard.press("Tab")
    await link.focus()
    await tab.evaluate("getSelection().selectAllChildren(document.querySelector('.kicker code'))")
    harness.gate.set()
    await expect(tab.locator("#state")).to_have_text("Confirmed")
    await expect(link).to_be_focused()
    assert await tab.evaluate("getSelection().toString()") == rerun["id"]
    patched = await tab.locator("#live").inner_text()
    await tab.reload()
    assert patched == await tab.locator("#live").inner_text()
