import html
import json
import re
from datetime import UTC, datetime

from kernelfeed.sources.sol_execbench import sample
from kernelfeed_scraper.scrapes import ScrapePublisher
from tests.support.sol import board_row, row

# The label of each fact on the reference pages, and ours for it.
LABELS = {
    "project": "project",
    "revision": "implementation",
    "comparison key": "comparison key",
    "source": "source",
    "external id": "external id",
    "definition comparator": "comparator",
    "description": "description",
    "latency · mean": "latency · geometric mean",
    "harness": "harness",
    "timer": "timer",
    "primaryStatistic": "primary statistic",
    "correctnessReference": "reference",
    "comparabilityFamily": "comparability family",
    "gpu": "hardware",
}
# What they say in the same words on every page, as we say it.
ALWAYS = [
    "Primary measurement",
    "source-native comparison",
    "Correctness The source marks it as passed, and did not publish the policy",
    "No artifacts were published with this run.",
    "No attestations yet.",
    "They never change the evidence level",
    "Add a reproduction or note",
    "Report a problem with this run",
    "Credit Results from NVIDIA",
]


def facts_of(theirs):
    def found(pattern):
        return re.search(pattern, theirs, re.M)[1]

    for label, ours in LABELS.items():
        yield f"{ours} {found(rf'^{label}(?!-)(.+?)…?$')}"
    figure, unit = re.search(r"^([\d.]+)(µs|ms)mean$", theirs, re.M).groups()
    yield f"{figure} {unit} latency, geometric mean"
    yield f"by {found(r'^implementation(.+)$')} on"
    yield "workload " + found(r"^workload(suite of \d+ cases) · mean latency$")
    yield "digest " + found(r"^(sha256:\w+)…$")
    yield found(r"(observed [\d-]+)$")
    yield found(r"^(SOL [\d.]+ · .+ faster)$")
    yield found(r"(All results for .+ →)")


async def test_each_fact_of_the_five_reference_pages_is_on_ours(system, site, reference):
    await ScrapePublisher(system.bus, sample.scrape()).run()
    await system.idle()
    files = sorted((reference / "run-pages").glob("submission-*.txt"))
    assert len(files) == 5
    for file in files:
        theirs = file.read_text()
        run = await system.run_of(file.stem.removeprefix("submission-"))
        page = await site.page(f"/runs/{run['id']}")
        assert [fact for fact in [*facts_of(theirs), *ALWAYS] if fact not in page.text] == []
        assert f"Rank {run['rank']} of {run['groupSize']} in its group" in page.text
        assert f"published here {run['publishedAt'][:10]}" in page.text

        ours = re.search(r'<pre id="manifests".*?>(.*?)</pre>', page.response.text, re.S)[1]
        manifests = re.search(r"^\{$.*?^\}$", theirs, re.M | re.S)[0]
        assert json.loads(html.unescape(ours)) == json.loads(manifests)

        permalink = f"{system.url}/runs/{run['digest'][7:]}"
        accessed = datetime.fromisoformat(re.search(r"Accessed ([\d-]+)\.", page.text)[1] + "T00Z")
        assert (datetime.now(UTC) - accessed).days in (0, 1)
        assert f"Kernelfeed run {run['digest']}." in page.text
        assert f"url = {{{permalink}}}" in page.text
        assert page.text.count(permalink) == 4
        assert {f"/api/v1/runs/{run['id']}", f"/operations/{run['operation']}"} <= {*page.links}

        leader = (await system.get(f"/groups/{run['comparisonKey']}"))["group"]["leader"]
        comparing = f"/compare?run={run['id']}&run={leader['id']}" in page.links
        assert comparing == (leader["id"] != run["id"]) != ("It holds the group" in page.text)


async def page_of(system, site, submission):
    return await site.page(f"/runs/{(await system.run_of(submission))['id']}")


async def test_a_run_that_equals_the_record_shares_rank_one_but_does_not_lead(
    system, site, leaderboard
):
    leaderboard.show(row(1, 0.01), row(2, 0.01))
    await system.scrape(leaderboard)
    first, second = await page_of(system, site, 1), await page_of(system, site, 2)
    assert "It holds the group’s record" in first.text
    assert "Compare with the leader → It shares rank 1" in second.text
    assert "Hardware bound 2.00 µs" in first.text
    assert "It takes 5.00× the hardware’s speed-of-light bound" in first.text
    assert re.search(r"kernelfeed rerun \w{10} --bundle DIR --solution FILE --wait", first.text)


async def test_an_unranked_run_says_why_and_links_to_what_superseded_it(system, site, leaderboard):
    leaderboard.show(row(1, 0.05), row(2, 0.0001), row(3, 0.04))
    await system.scrape(leaderboard)
    old = await system.run_of(1)
    cheat = row(3, 0.04, is_disqualified=True, disqualification_reason="cached outputs")
    leaderboard.show(row(1, 0.06), row(2, 0.0001), cheat)
    await system.scrape(leaderboard)
    new, page = await system.run_of(1), await site.page(f"/runs/{old['id']}")
    assert "This run is not ranked. Its source has since changed the record." in page.text
    assert f"/runs/{new['id']}" in page.links
    assert f"/runs/{old['id']}" in (await page_of(system, site, 1)).links
    assert "faster than the hardware allows" in (await page_of(system, site, 2)).text
    assert "disqualified it: cached outputs" in (await page_of(system, site, 3)).text


async def test_the_source_rank_is_told_apart_from_ours(system, site, leaderboard):
    leaderboard.close_list()
    leaderboard.show_board(board_row(1, 0.05, rank=1), board_row(2, 0.04, rank=2))
    await system.scrape(leaderboard)
    page = await page_of(system, site, 1)
    assert "Rank 2 of 2 in its group" in page.text
    assert "The source’s own board puts it at place 1" in page.text
    group = await site.page(f"/groups/{(await system.run_of(1))['comparisonKey']}")
    assert "2 user-1 reported submission-1 50.0 µs +25.0% 1 reported" in group.text
    assert "Source’s rank" in group.text
