"""The pages on KernelIndex's catalog."""

import re

import pytest

expect = pytest.importorskip("playwright.async_api").expect
DUAL_GEMM = "/operations/gpumode-nvfp4-dual-gemm"


async def test_comparisons_names_and_orders(kernelindex, site):
    run = await kernelindex.get("/runs/9cf086461e")
    leader = (await kernelindex.get(f"/groups/{run['comparisonKey']}"))["group"]["leader"]
    compared = await kernelindex.get("/compare", run=[run["id"], leader["id"]])
    assert sorted(case["winner"] for case in compared["cases"]) == [0] * 6 + [1] * 12
    assert len(set(compared["names"])) == 2
    page = await site.page(f"/compare?run={run['id']}&run={leader['id']}")
    assert all(case["case"] in page.text for case in compared["cases"])

    groups = (await kernelindex.get(DUAL_GEMM))["groups"]
    twins = [group["leader"]["id"] for group in groups if group["gpu"] == "NVIDIA B200"]
    for path in (DUAL_GEMM, f"/compare?run={twins[0]}&run={twins[1]}"):
        text = (await site.page(path)).text
        assert {*re.findall(r"form factor:? (runner:\w+)", text)} == {
            "runner:B200",
            "runner:NVIDIA",
        }

    for path in ("/operations/gpumode-amd-fp8-mm", "/runs/40ca765e", "/runs?q=amd-fp8-mm"):
        text = (await site.page(path)).text
        assert ("AMD FP8 blockwise GEMM" in text, "GPU MODE AMD FP8 MM" in text) == (True, False)
    assert "SOL-ExecBench" not in (await site.page("/runs/30301472")).text
    for path in ("/", "/runs?q=rmsnorm"):
        for link in (await site.page(path)).links:
            if link.startswith(("/runs?", "/operations")):
                assert 'class="empty"' not in (await site.page(link)).response.text, link

    days = re.findall(r"\b20\d\d-\d\d-\d\d\b", (await site.page("/runs")).text)
    newest = max(run["observedAt"] for run in await kernelindex.runs(since=days[-1]))
    assert (days, days[0]) == (sorted(days, reverse=True), newest[:10])
    contested = re.findall(r" 1 / (\d+) ", (await site.page("/runs?maxRank=1")).text)
    assert contested == sorted(contested, key=int, reverse=True)
    assert int(contested[-1]) > 1


async def test_on_a_phone_a_question_leads_to_standings_and_then_to_code(
    kernelindex, tab, serious_faults
):
    async def is_sound():
        for scheme in ("light", "dark"):
            await tab.emulate_media(color_scheme=scheme)
            assert await serious_faults(tab) == [], (tab.url, scheme)
        assert await tab.evaluate("document.documentElement.scrollWidth") <= 360, tab.url

    await tab.set_viewport_size({"width": 360, "height": 740})
    await tab.goto("/")
    await tab.get_by_role("searchbox").fill("What's the fastest trimul on an A100?")
    await tab.keyboard.press("Enter")
    standings = tab.get_by_role("link", name="Standings (67)")
    await expect(standings).to_be_in_viewport()
    await is_sound()
    await standings.click()
    await tab.get_by_role("link", name="Records", exact=True).click()
    await expect(tab.get_by_role("navigation", name="Which runs")).to_be_in_viewport()
    await tab.go_back()
    first = tab.locator("tbody tr").first
    await expect(first).to_contain_text("TTT")
    await expect(first.locator(".evidence:visible")).to_have_text("reported")
    await first.get_by_role("link", name="code").click()
    await expect(tab.get_by_role("link", name="Open the code at its source")).to_be_in_viewport()

    for path in ("/find?q=rms+norm+bf16", "/gpus", "/gpus/a100", "/operations/rmsnorm-h4096"):
        await tab.goto(path)
        await is_sound()
