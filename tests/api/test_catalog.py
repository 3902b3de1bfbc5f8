import json
from uuid import UUID

import pytest

from kernelfeed.manifests.digests import digest
from tests.support.sol import row


@pytest.fixture
async def catalog(system, leaderboard):
    leaderboard.show(
        row(1, 0.05, "ada"),
        row(2, 0.03, "Bob"),
        row(3, 0.03, "ada"),
        row(4, 0.02, "Bob"),
        row(5, 0.03, "cyd"),
        row(6, 0.06, "cyd"),
        row(7, 0.01, "ada", evaluation_stack_version="v1.0"),
    )
    leaderboard.show(row(8, 0.0001, "ada", gpu_type="GB200"), kernel=2)
    await system.scrape(leaderboard)
    return system


def submissions(runs):
    return [int(run["externalId"].removeprefix("submission/")) for run in runs]


async def test_a_run_has_its_documented_fields(catalog):
    run = await catalog.run_of(2)
    documented = {
        "source": "sol-execbench",
        "operation": "001-scaled-rmsnorm",
        "author": "Bob",
        "gpu": "NVIDIA B200",
        "primary": {"metric": "latency", "statistic": "mean", "unit": "ns", "value": 30000},
        "rank": 2,
        "groupSize": 6,
        "sourceRank": None,
        "ineligible": [],
        "flags": [],
        "evidence": "reported",
        "supersedes": None,
        "supersededBy": None,
    }
    assert run | documented == run
    assert UUID(run["id"]).version == 7
    for reference in (run["id"], run["digest"], run["digest"][7:19].upper()):
        detail = await catalog.get(f"/runs/{reference}")
        assert detail | run == detail
    assert json.loads(detail["provenance"][0]["record"]) == row(2, 0.03, "Bob")


async def test_each_filter_selects_its_runs(catalog):
    key = (await catalog.run_of(7))["comparisonKey"]
    for filters, expected in [
        ({"author": "Bob"}, {2, 4}),
        ({"gpu": "gb200"}, {8}),
        ({"gpu": "B200", "author": "ada"}, {1, 3, 7}),
        ({"operation": "002-scaled-rmsnorm"}, {8}),
        ({"group": key}, {7}),
        ({"since": "2026-05-01T00:07:00"}, {7, 8}),
        ({"since": "2026-05-01T02:08:00+02:00"}, {8}),
        ({"q": "RMSNorm bob"}, {2, 4}),
        ({"q": "%"}, set()),
        ({"maxRank": 1}, {4, 7}),
        ({"evidence": "verified"}, set()),
        ({"source": "elsewhere"}, set()),
    ]:
        assert set(submissions(await catalog.runs(**filters))) == expected, filters


async def test_lists_give_the_same_items_at_any_page_size(catalog):
    key = (await catalog.run_of(1))["comparisonKey"]
    for path in ("/runs", f"/groups/{key}", f"/groups/{key}/history", "/operations", "/events"):
        whole = await catalog.items(path)
        assert len(whole) > 1
        assert await catalog.items(path, limit=1) == await catalog.items(path, limit=2) == whole


async def test_standings_put_higher_evidence_then_the_newer_run_first_in_a_tie(catalog):
    key = (await catalog.run_of(1))["comparisonKey"]
    standings = await catalog.items(f"/groups/{key}")
    assert submissions(standings) == [4, 5, 3, 2, 1, 6]
    assert [run["rank"] for run in standings] == [1, 2, 2, 2, 3, 4]
    assert submissions(await catalog.items(f"/groups/{key}", best="author", limit=1)) == [4, 5, 3]
    await catalog.database.pool.execute(
        "UPDATE runs SET evidence = 'verified' WHERE author = 'Bob'"
    )
    assert submissions(await catalog.items(f"/groups/{key}", limit=1)) == [4, 2, 5, 3, 1, 6]


async def test_history_holds_each_record_and_what_it_saved(catalog):
    records = await catalog.items(f"/groups/{(await catalog.run_of(1))['comparisonKey']}/history")
    assert submissions(record["run"] for record in records) == [1, 2, 4]
    assert [record["improvement"] for record in records] == [None, 0.4, pytest.approx(1 / 3)]


async def test_an_operation_shows_its_signature_and_groups(catalog):
    operation = await catalog.get("/operations/001-scaled-rmsnorm")
    assert [argument["name"] for argument in operation["manifest"]["spec"]["inputs"]] == [
        "x",
        "eps",
    ]
    assert submissions(group["leader"] for group in operation["groups"]) == [4, 7]
    assert (operation["runCount"], operation["family"]) == (7, "normalization")


async def test_compare_names_a_winner_only_within_a_group(catalog):
    ids = {n: (await catalog.run_of(n))["id"] for n in (1, 2, 3, 7, 8)}
    for pair, winner, mismatch in [
        ((1, 2), ids[2], None),
        ((2, 3), None, None),
        ((1, 7), None, "protocol"),
        ((1, 8), None, "operation"),
    ]:
        result = await catalog.get("/compare", run=[ids[n] for n in pair])
        assert (result["winner"], result["mismatch"]) == (winner, mismatch)


async def test_a_manifest_hashes_to_its_name_and_is_cacheable(catalog):
    name = (await catalog.run_of(1))["digest"]
    response = await catalog.http.get(f"/manifests/{name}")
    assert digest({k: v for k, v in response.json().items() if k != "metadata"}) == name
    assert "immutable" in response.headers["Cache-Control"]
    again = await catalog.http.get(
        response.url, headers={"If-None-Match": response.headers["ETag"]}
    )
    assert again.status_code == 304


async def test_errors_are_problem_details_with_stable_codes(catalog):
    await catalog.database.pool.execute(
        "UPDATE runs SET digest = overlay(digest PLACING 'abcd' FROM 8) WHERE author = 'Bob'"
    )
    for path, status, code in [
        ("/runs/abcd", 409, "AMBIGUOUS_PREFIX"),
        ("/runs/nonsense", 404, "RUN_NOT_FOUND"),
        ("/runs/00000000-0000-0000-0000-000000000000", 404, "RUN_NOT_FOUND"),
        ("/groups/sha256:" + "0" * 64, 404, "GROUP_NOT_FOUND"),
        ("/operations/x", 404, "OPERATION_NOT_FOUND"),
        ("/manifests/x", 404, "MANIFEST_NOT_FOUND"),
        ("/runs?cursor=é", 400, "BAD_CURSOR"),
        ("/runs?limit=501", 422, "INVALID_REQUEST"),
        ("/runs?auhtor=ada", 422, "INVALID_REQUEST"),
        ("/runs?author=%00", 400, "BAD_TEXT"),
        ("/events?after=999", 400, "POSITION_AHEAD"),
        ("/nowhere", 404, "NOT_FOUND"),
    ]:
        response = await catalog.http.get(path)
        assert response.headers["Content-Type"] == "application/problem+json", path
        assert (response.status_code, response.json()["code"]) == (status, code), path


async def test_openapi_describes_the_routes(system):
    document = await system.get(f"{system.url}/openapi.json")
    filters = {p["name"] for p in document["paths"]["/api/v1/runs"]["get"]["parameters"]}
    assert {"externalId", "limit", "cursor", "q"} <= filters
