import re

from tests.support.pages import read
from tests.support.sol import kernel, row

MARKUP = '"><script>alert(1)</script><img src=x onerror=alert(1)>{{7*7}}'
AUTHORS = [MARKUP, "..", "a/b?c#d%20 é", "two\nlines \u202egnp.exe", " "]


async def crawl(site):
    """Every page that links reach, and every other link's answer."""
    pages, waiting, seen = {}, ["/"], {"/"}
    while waiting:
        response = await site.http.get(path := waiting.pop())
        assert response.status_code == 200, path
        if path.startswith(("/api/", "/openapi.json", "/llms.txt")):
            continue
        pages[path] = page = read(response)
        found = {link.partition("#")[0] for link in page.links if link.startswith("/")}
        waiting += found - seen
        seen |= found
    return pages


async def test_every_link_works_and_names_stay_text_under_a_strict_policy(
    system, site, leaderboard
):
    leaderboard.kernels[1] = kernel(1, name=f"001_{MARKUP}", description=MARKUP)
    leaderboard.show(*(row(n + 1, 0.05 - n / 1000, name) for n, name in enumerate(AUTHORS)))
    await system.scrape(leaderboard)
    said = {"author": MARKUP, "body": MARKUP, "evidenceUrl": 'https://example.org/"><script>'}
    await site.send(f"/runs/{(await system.run_of(1))['id']}/attest", **said)

    pages = await crawl(site)
    assert (
        sum(
            path.startswith("/authors") and not re.search("first|lost|sort", path) for path in pages
        )
        == 5
    )
    pages["search"] = await site.page(
        site.http.base_url.copy_with(path="/runs", params={"q": MARKUP})
    )
    assert MARKUP in pages["/"].text
    for path, page in pages.items():
        policy = page.response.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
        assert "\u202e" not in page.response.text, path
        for tag, attributes in page.tags:
            assert tag != "style"
            assert not [name for name in attributes if name == "style" or name.startswith("on")]
            if tag in ("script", "img"):
                assert re.match(r"/static/|/runs/\w+/badge.svg$", attributes["src"]), path


async def test_an_empty_catalog_says_what_to_do(system, site):
    pages = await crawl(site)
    for path in ("/", "/runs", "/operations", "/reruns", "/status"):
        assert re.search(r"kernelfeed (import|rerun|up) ", pages[path].text), path


async def test_each_list_is_paged_and_links_to_its_feed(system, site, leaderboard):
    leaderboard.show(*(row(n, 1 - n / 1000, "ada") for n in range(1, 61)))
    await system.scrape(leaderboard)
    runs = await system.runs()
    group = f"/groups/{runs[0]['comparisonKey']}"
    for start in ("/", "/runs?q=", "/authors/ada", group, f"{group}?show=records"):
        page, seen = await site.page(start), set()
        assert page.next
        (feed,) = [a["href"] for _, a in page.tags if a.get("type") == "application/atom+xml"]
        assert "ada" in (await site.http.get(feed)).text
        while page:
            seen |= set(page.links)
            page = page.next and await site.page(page.next)
        assert {f"/runs/{run['id']}" for run in runs} <= seen, start


async def test_search_finds_words_source_ids_and_digests(system, site, leaderboard):
    leaderboard.show(row(71, 0.05, "ada"), row(72, 0.04, "bob"))
    await system.scrape(leaderboard)
    ada, bob = await system.run_of(71), await system.run_of(72)
    for query in ("q=RMSNorm+ada&evidence=&maxRank=", "q=submission/71&utm_source=chat"):
        links = (await site.page(f"/runs?{query}")).links
        assert (f"/runs/{ada['id']}" in links, f"/runs/{bob['id']}" in links) == (True, False)
    found = await site.page(f"/runs?q={bob['digest'][7:17]}")
    assert found.response.url.path == f"/runs/{bob['id']}"
    assert "No run matches" in (await site.page("/runs?q=deadbeef")).text


async def test_a_comparison_names_the_first_mismatch_or_the_winner(system, site, leaderboard):
    leaderboard.show(row(1, 0.05), row(2, 0.04), row(3, 0.01, evaluation_stack_version="v1.0"))
    await system.scrape(leaderboard)
    one, two, three = [(await system.run_of(n))["id"] for n in (1, 2, 3)]
    assert "50.0 µs 40.0 µs wins" in (await site.page(f"/compare?run={one}&run={two}")).text
    across = (await site.page(f"/compare?run={one}&run={three}")).text
    assert all(s in across for s in ("Workload same", "Protocol first mismatch", "ment differs"))
    assert "wins" not in across


async def test_an_operation_shows_its_signature_cases_and_groups(system, site, leaderboard):
    leaderboard.show(row(1, 0.05, "ada"))
    await system.scrape(leaderboard)
    text = (await site.page("/operations/001-scaled-rmsnorm")).text
    for fact in (
        "Scaled RMSNorm",
        "x bf16[rows, width] eps fp32",
        "rows 8 512",
        "ada reported 50.0 µs 1",
    ):
        assert fact in text


async def test_an_ambiguous_prefix_notices_what_it_could_mean(system, site, leaderboard):
    leaderboard.show(row(1, 0.05), row(2, 0.04, evaluation_stack_version="v1.0"))
    await system.scrape(leaderboard)
    await system.database.pool.execute(
        "UPDATE runs SET digest = overlay(digest PLACING 'abcd' FROM 8);"
        "UPDATE groups SET key = overlay(key PLACING 'abcd' FROM 8)"
    )
    for path in ("/runs/ABCD", "/groups/sha256:abcd"):
        page = await site.page(path, 409)
        assert {f"/runs/{run['id']}" for run in await system.runs()} <= set(page.links)


async def test_an_error_is_a_page_with_the_right_status(system, site):
    for path, status, words in [
        ("/runs/nonsense", 404, "No run is known as 'nonsense'"),
        ("/runs/nonsense/attest", 404, "No run is known"),
        ("/groups/0000", 404, "No group is known"),
        ("/operations/x", 404, "There is no operation"),
        ("/authors/nobody", 404, "No run is by"),
        ("/reruns/nonsense", 404, "There is no rerun"),
        ("/compare?run=a&run=b", 404, "No run is known"),
        ("/static/app.py", 404, "No page has this address"),
        ("/nowhere", 404, "No page has this address"),
        ("/runs?cursor=x", 400, "cursor"),
        ("/runs?q=%00", 400, "NUL"),
        ("/runs?since=soon", 422, "since"),
        ("/?until=x", 422, "until"),
    ]:
        assert words in (await site.page(path, status)).text, path
    assert (await site.http.head("/")).status_code == 200
    assert (await site.http.get("/api/v1/nowhere")).json()["code"] == "NOT_FOUND"


async def test_the_catalog_can_be_read_while_redis_is_out(stopped_system, site, monkeypatch):
    monkeypatch.setenv("KERNELFEED_REDIS_URL", "redis://127.0.0.1:1")
    await stopped_system.start("api")
    await site.page("/")
    assert "Try again" in (await site.page("/status", 503)).text


async def test_a_static_file_is_cached_only_under_its_own_version(stopped_system, site):
    await stopped_system.start("api")
    url = next(a["src"] for tag, a in (await site.page("/")).tags if tag == "script")
    assert "immutable" in (await site.http.get(url)).headers["Cache-Control"]
    assert (await site.http.get(f"{url}0")).headers["Cache-Control"] == "no-store"
