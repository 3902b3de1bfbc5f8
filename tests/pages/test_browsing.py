"""Code, badges, lists and authors' places, on small catalogs."""

from xml.etree import ElementTree

import pytest

from kernelfeed_api.pages import listings
from tests.support.finding import import_kernels, kernel_by
from tests.support.reruns import HONEST
from tests.support.sol import kernel, row

MARKUP = "</pre><script>alert(1)</script>"


@pytest.fixture
async def runs(system, tmp_path):
    """By author, at n=64. Ada's record falls to Bob's there, and stands at n=4096."""
    ada = kernel_by("ada", f"{HONEST}\n# {MARKUP}\n", 0.5, 0.7)
    await import_kernels(tmp_path, *ada, *kernel_by("bob", f"{HONEST}\n", 0.4, 0.8, day=2))
    await import_kernels(tmp_path, *kernel_by("cy", "# secret", 0.9, day=3), share_code=False)
    return {run["author"]: run for run in await system.runs(q="affine n=64")}


async def test_code_is_highlighted_and_compared_and_private_code_is_not(runs, site):
    ada, bob, cy = (f"/runs/{runs[name]['id']}" for name in ("ada", "bob", "cy"))
    page = await site.page(ada)
    assert '<span class="k">def</span>' in page.response.text
    assert MARKUP in page.text
    assert MARKUP not in page.response.text
    assert f"kernelfeed get {runs['ada']['digest'][7:17]}" in page.text
    assert "its code names no licence" in page.text

    assert f"{ada}/diff?against=leader" in page.links
    assert f"+# {MARKUP}" in (await site.page(f"{ada}/diff?against=leader")).text
    assert f"-# {MARKUP}" in (await site.page(f"{bob}/diff?against=previous")).text
    await site.page(f"{bob}/diff?against=leader", 404)
    assert "secret" not in (await site.page(cy)).text + (await site.page(f"{cy}/diff", 404)).text

    listed = (await site.page("/runs?code=true")).links
    assert {ada, bob, cy}.intersection(listed) == {ada, bob}


async def test_an_operation_a_gpu_and_an_author_say_who_wins_where(runs, site):
    operation = (await site.page("/operations/affine")).text
    assert "The leading time of 2 groups, against n." in operation
    assert "ada affine-1 NVIDIA H100 n=4096 1" in operation
    assert "bob affine-2 NVIDIA H100 n=64 1" in operation
    assert "Most records ada 1 bob 1" in (await site.page("/gpus/H100")).text
    await site.page("/gpus/B200", 404)
    lost = (await site.page("/authors/ada?lost=1")).text
    assert "Groups led 1 Lost 1" in lost
    assert "now rank 2 to bob, 2026-03-02" in lost


async def test_a_badge_and_a_citation_say_how_a_run_stands_now(system, site, leaderboard):
    async def said():
        badge = await site.http.get(f"/runs/{run['digest'][7:]}/badge.svg")
        page = (await site.page(f"/runs/{run['id']}")).text
        return ElementTree.fromstring(badge.text)[0].text, page.partition("Cite this run")[2]

    leaderboard.show(row(1, 0.05, "ada"), row(2, 0.04))
    await system.scrape(leaderboard)
    run = await system.run_of(1)
    badge, citation = await said()
    assert badge == "Kernelfeed: NVIDIA B200, rank 2 of 2 · reported"
    assert "50.0 µs, geometric mean. Rank 2 of 2. Evidence: reported." in citation

    leaderboard.show(row(1, 0.05, "ada", is_disqualified=True), row(2, 0.04))
    await system.scrape(leaderboard)
    badge, citation = await said()
    assert badge == "Kernelfeed: NVIDIA B200, retracted"
    assert citation.count("[Not ranked: retracted] Scaled RMSNorm") == 2


async def test_close_results_read_apart_and_a_shared_first_place_counts(system, site, leaderboard):
    leaderboard.show(row(1, 2.37401, "ada"), row(2, 2.37401, "bob"), row(3, 2.37412, "ada"))
    await system.scrape(leaderboard)
    first, _, third = [await system.run_of(n) for n in (1, 2, 3)]
    compared = (await site.page(f"/compare?run={first['id']}&run={third['id']}")).text
    assert "ada (submission-1) beats the run by ada (submission-3)" in compared
    assert "by a factor of 1.000046. The source gives only a total over its 2 cases." in compared
    for text in (compared, (await site.page(f"/groups/{first['comparisonKey']}")).text):
        assert all(figure in text for figure in ("2.37401 ms", "2.37412 ms", "+0.005%"))
    for name in ("ada", "bob"):
        assert "Groups led 1" in (await site.page(f"/authors/{name}")).text

    mistyped = await site.page(f"/compare?run={first['id']}&run=0x0x", 404)
    fields = [each["value"] for tag, each in mistyped.tags if each.get("name") == "run"]
    assert fields == [first["id"], "0x0x"]
    assert "No run is known as '0x0x'" in mistyped.text


async def test_a_run_that_did_not_compile_is_not_reproducible(system, tmp_path):
    solution, failed = kernel_by("ada", "def run(x:", 0.5)
    failed["evaluation"] |= {"status": "COMPILE_ERROR", "performance": None, "correctness": None}
    await import_kernels(tmp_path, solution, failed, *kernel_by("bob", HONEST, 0.4, day=2))
    levels = {run["author"]: run["evidence"] for run in await system.runs()}
    assert levels == {"ada": "reported", "bob": "reproducible"}


def test_long_code_is_cut_where_the_page_says_so(monkeypatch):
    monkeypatch.setattr(listings, "MAX_HIGHLIGHTED", 8)
    monkeypatch.setattr(listings, "MAX_SHOWN", 12)
    monkeypatch.setattr(listings, "MAX_COMPARED_LINES", 2)
    files = {"a.py": "x = 1\ny < 2\nz = 3\n"}
    ((_, (coloured, plain), is_whole),) = listings.listings_of(files)
    assert ("<span" in coloured, plain, is_whole) == (True, "y &lt; 2", False)
    assert listings.changes_between(files, {"a.py": ""}) == {"a.py": None}


def test_a_file_that_is_too_long_to_compare_hides_no_other(monkeypatch):
    monkeypatch.setattr(listings, "MAX_COMPARED_LINES", 2)
    old, new = {"long.py": "", "short.py": "x\n"}, {"long.py": "1\n2\n3\n", "short.py": "y\n"}
    changes = listings.changes_between(old, new)
    assert changes["long.py"] is None
    assert [change.text for change in changes["short.py"][1:]] == ["-x", "+y"]


async def test_a_word_that_names_several_sizes_of_an_operation_is_a_choice(
    system, site, leaderboard
):
    for number, name in enumerate(("001_rms_norm", "002_rmsnorm_h128"), start=1):
        leaderboard.kernels[number] = kernel(number, name=name)
        leaderboard.rows[number] = [row(number, 0.05)]
    await system.scrape(leaderboard)
    assert "2 operations match. Choose one" in (await site.page("/find?q=RMSNorm+on+B200")).text
