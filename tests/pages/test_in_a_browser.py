"""What readers do, in Chromium. The `tab` fixture fails a test on any console error."""

import pytest

from tests.support.reruns import bundle_json
from tests.support.sol import row

expect = pytest.importorskip("playwright.async_api").expect
ROWS = (row(1, 0.05, "ada"), row(2, 0.04, "bob"), row(3, 0.01, evaluation_stack_version="v1.0"))


@pytest.fixture
async def catalog(system, leaderboard):
    leaderboard.show(*ROWS)
    await system.scrape(leaderboard)
    return system


async def find_compare_and_note(tab):
    await tab.goto("/")
    await tab.get_by_role("searchbox").fill("rmsnorm ada")
    await tab.keyboard.press("Enter")
    await tab.get_by_role("link", name="50.0 µs").click()
    await tab.get_by_role("link", name="Compare with the leader").click()
    await expect(tab.locator(".lede")).to_have_text(
        "The run by bob beats the run by ada, by a factor of 1.250. "
        "The source gives only a total over its 2 cases."
    )
    await tab.get_by_role("link", name="ada").click()
    await tab.get_by_role("link", name="Add a reproduction or note").click()
    await tab.get_by_label("Reproduced").check()
    await tab.get_by_label("What you did and saw").fill("<b>Same</b> here.")
    await tab.get_by_label("Your name").fill("cyd")
    await tab.keyboard.press("Enter")
    await expect(tab.locator(".notes li:target")).to_contain_text("<b>Same</b> here.")


async def test_a_reader_finds_a_run_compares_it_with_the_leader_and_adds_a_note(catalog, tab):
    await find_compare_and_note(tab)


async def test_all_that_works_without_javascript_too(catalog, chromium):
    await find_compare_and_note(
        await chromium.new_page(base_url=catalog.url, java_script_enabled=False)
    )


async def test_new_runs_appear_without_a_reload(catalog, leaderboard, tab):
    await tab.goto("/")
    await tab.get_by_role("searchbox").fill("half-typed")
    rows = list(ROWS)
    for submission, author in ((4, "<i>dee</i>"), (5, "eve")):
        rows.append(row(submission, 0.1 / submission, author))
        leaderboard.show(*rows)
        await catalog.scrape(leaderboard, wait=False)
        await expect(tab.locator(".feed li").first).to_contain_text(author)
    await expect(tab.get_by_role("searchbox")).to_have_value("half-typed")


async def test_a_reader_follows_a_rerun_to_its_verdict(
    system, reruns, cpu_harness, tab, serious_faults
):
    talkative = "print('<b>loading</b>')\ndef run(x):\n    return x * 2 + 1"
    await reruns.ask(bundle=bundle_json(talkative), shareCode=True)
    await tab.goto("/reruns")
    await tab.get_by_role("link", name="Affine").click()
    await expect(tab.locator(".measure")).to_contain_text("Queued at place 1")
    await tab.evaluate("window.neverReloaded = true")

    await reruns.start_worker(cpu_harness)
    await expect(tab.locator("#state")).to_have_text("Measured")
    assert await tab.evaluate("window.neverReloaded")
    await expect(tab.get_by_role("row", name="n=4096")).to_contain_text("passed")
    await expect(tab.get_by_role("region", name="Log")).to_contain_text("<b>loading</b>")
    assert await serious_faults(tab) == []

    await tab.get_by_role("row", name="n=4096").get_by_role("link").click()
    await expect(tab.locator("[aria-current=step]")).to_contain_text("Verified")
    await expect(tab.get_by_role("img", name="samples in the order taken")).to_be_visible()
    assert await serious_faults(tab) == []


async def test_axe_finds_nothing_serious_and_nothing_overflows_a_phone(
    catalog, site, tab, serious_faults
):
    one, two, three = [await catalog.run_of(n) for n in (1, 2, 3)]
    run = f"/runs/{one['id']}"
    await site.send(f"{run}/attest", type="reproduced", body="x" * 300)
    paths = [
        *("/", "/runs?q=rmsnorm", "/operations", "/operations/001-scaled-rmsnorm", "/authors/ada"),
        *(run, f"{run}/attest", f"{run}/report", f"/groups/{one['comparisonKey']}"),
        *(f"/compare?run={one['id']}&run={other['id']}" for other in (two, three)),
        *("/compare", "/reruns", "/status", "/sign-in"),
    ]
    for path in paths:
        await tab.goto(path)
        await tab.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        for width, scheme in ((1280, "light"), (360, "dark")):
            await tab.set_viewport_size({"width": width, "height": 800})
            await tab.emulate_media(color_scheme=scheme)
            assert await serious_faults(tab) == [], (path, scheme)
            assert await tab.evaluate("document.documentElement.scrollWidth") <= width, path


async def test_the_check_for_accessibility_can_fail(chromium, serious_faults):
    page = await chromium.new_page()
    await page.set_content("<input>")
    assert "label" in dict(await serious_faults(page))
