from kernelfeed.text import format_measurement
from tests.support.reruns import WRONG, bundle_json
from tests.support.sol import row
from tests.support.waiting import until


async def test_a_judged_run_shows_claimed_against_measured(system, site, reruns, worker):
    made = await reruns.finish(bundle=bundle_json())
    judged = await reruns.finish(run=made["runs"][0])
    run = await system.get(f"/runs/{made['runs'][0]}")
    assert [rerun["id"] for rerun in run["reruns"]] == [judged["id"], made["id"]]

    claimed, measured = (format_measurement(judged[n], "ns") for n in ("claimedNs", "measuredNs"))
    page = await site.page(f"/runs/{run['id']}")
    assert f"{claimed} {measured}" in page.text
    assert f"kernelfeed rerun {run['digest'][7:17]} --wait" in page.text
    assert "a second operator’s runner would make it replicated" in page.text
    samples = run["manifest"]["run"]["spec"]["timing"]["samples"]
    assert f"{samples:,} samples in the order taken" in page.text

    page = await site.page(f"/reruns/{judged['id']}")
    assert f"Verdict {judged['verdict'].capitalize()}" in page.text
    assert f"Claimed {claimed}" in page.text
    assert f"/runs/{run['id']}" in page.links
    assert f"{worker.name} {worker.operator} bubblewrap" in (await site.page("/status")).text
    assert f"/reruns/{judged['id']}" in (await site.page("/")).links


async def test_a_wrong_kernel_does_not_read_as_a_success(site, reruns, worker):
    rerun = await reruns.finish(bundle=bundle_json(WRONG))
    for path in ("/", "/reruns", f"/reruns/{rerun['id']}", f"/runs/{rerun['runs'][0]}"):
        assert "did not pass" in (await site.page(path)).text, path
    assert "Verdict Did not pass" in (await site.page(f"/reruns/{rerun['id']}")).text
    assert (await site.page("/")).links.count(f"/reruns/{rerun['id']}") == 1


async def test_the_queue_says_why_a_rerun_waits_and_why_one_was_refused(
    system, site, reruns, leaderboard
):
    leaderboard.show(row(1, 0.05))
    await system.scrape(leaderboard)
    waiting = await reruns.ask(bundle=bundle_json(), hardware="B200")
    request = f'{{"id": "mine", "run": "{(await system.run_of(1))["id"]}"}}'
    await system.bus.redis.xadd("kernelfeed:rerun-requests", {"json": request})
    (event,) = await until(lambda: system.events("rerun.rejected"))
    refused = event["data"]["rerun"]

    for rerun, state in ((await reruns.get(waiting), "queued"), (refused, "rejected")):
        path = f"/reruns/{rerun['id']}"
        assert rerun["reason"] in (await site.page(path)).text
        listed = (await site.page(f"/reruns?state={state}")).links
        assert [link for link in listed if link.startswith("/reruns/")] == [path]
        assert path in (await site.page("/")).links
    assert "1 queued" in (await site.page("/status")).text
