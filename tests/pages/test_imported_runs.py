"""Traces have a case, error bounds and failures, which leaderboard rows lack."""

from tests.support.commands import kernelfeed


async def test_a_trace_of_each_status_has_its_pages(system, site, reference):
    await kernelfeed("import", reference / "traces/flashinfer-bench", "--wait")
    runs = {run["status"]: run for run in await system.runs()}
    assert len(runs) == 4
    for status, run in runs.items():
        text = (await site.page(f"/runs/{run['id']}")).text
        assert (f"It did not pass: {status.replace('_', ' ')}." in text) == (status != "passed")
        assert ("× reference · reference latency" in text) == (status == "passed")
        group = (await system.get(f"/groups/{run['comparisonKey']}"))["group"]
        sizes = group["workload"].rpartition(" · ")[2]
        assert sizes[:30] in (await site.page(f"/runs?group={group['key']}")).text
        assert f"on {run['gpu']}, at {sizes}" in text.partition("Cite this run")[2]
        await site.page(f"/groups/{group['key']}")
        await site.page(f"/operations/{run['operation']}")
