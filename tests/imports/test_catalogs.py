import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import zstandard

from kernelfeed.catalog import moderation
from kernelfeed.catalog.credits import credit_of
from tests.support.imports import catalog, imported, manifests, run_manifest, save

RETRACTED = {"retractedAt": "2026-08-02T00:00:00Z", "retractionReason": "Timed the wrong thing."}


async def by_value(system):
    return {run["primary"]["value"]: run for run in await system.runs()}


async def test_a_catalog_is_believed_in_nothing_that_can_be_worked_out(system, tmp_path):
    claims = {"runDigest": "sha256:" + "0" * 64, "comparisonKey": "sha256:" + "1" * 64}
    claims |= {"primaryValue": 1, "reproducedByKernelindex": True, "independentReplicationCount": 5}
    rows = [*catalog(100, 200, r200=claims), {"table": "serving_runs", "row": {}}]
    told = await imported(save(tmp_path / "catalog", *rows))
    assert (told["skipped"], told["notices"]) == (
        {"SERVING": 1},
        ["The file gives the wrong digest for 1 run; ours stands."],
    )
    run = (await by_value(system))[200]
    assert run["digest"] == run_manifest(200).digest
    assert (run["rank"], run["evidence"], run["source"]) == (2, "reported", "bench")
    credit = await credit_of(system.database.pool, "bench")
    assert (credit.name, credit.licence, credit.attribution) == ("The Bench", "MIT", "By Bench")


async def test_retractions_and_supersessions_are_carried_and_never_lifted(system, tmp_path):
    plain = save(tmp_path / "old.jsonl", *catalog(100, 200, 400))
    newer = catalog(100, 200, 300, 400, r100=RETRACTED, r300={"supersedesId": "r200"})
    newer = save(tmp_path / "new.jsonl", *newer)
    await imported(plain)
    async with system.database.transaction() as transaction:
        await moderation.retract(transaction, (await by_value(system))[400]["id"], "Ours.")
    await imported(newer)
    await imported(plain, full=True)
    runs = await by_value(system)
    assert [runs[value]["rank"] for value in (100, 200, 300, 400)] == [None, None, 1, None]
    assert runs[100]["retractionReason"] == "Timed the wrong thing."
    assert (runs[200]["supersededBy"], runs[300]["supersedes"]) == (
        runs[300]["id"],
        runs[200]["id"],
    )

    async with system.database.transaction() as transaction:
        await moderation.undo_retraction(transaction, runs[100]["id"])
    await imported(newer, full=True)
    assert (await by_value(system))[100]["rank"] == 1


async def test_a_run_finds_its_manifests_in_the_catalog_or_names_the_missing_one(system, tmp_path):
    *others, run = manifests(100)
    alone = save(tmp_path / "run.json", run)
    (fault,) = (await imported(alone))["faults"]
    assert fault.startswith(f"run.json, line 1: workloadDigest: {run['spec']['workloadDigest']}")
    assert (await imported(save(tmp_path / "others.json", *others)))["manifests"] == 5
    assert (await imported(alone))["new"] == 1


async def test_a_bad_line_is_reported_with_its_number_every_time(system, tmp_path):
    lines = [json.dumps(row) for row in catalog(100, 200, 300, r300={"workloadId": "gone"})]
    lines[4] = lines[4][:50]
    (tmp_path / "c.jsonl").write_text("\n".join(lines))
    for _ in range(2):
        told = await imported(tmp_path / "c.jsonl")
        assert told["rejections"] == {"MISSING_MANIFEST": 1, "UNREADABLE": 1}
        assert [fault.split(":")[0] for fault in told["faults"]] == [
            "c.jsonl, line 5",
            "c.jsonl, line 7",
        ]
        assert (await system.get("/status"))["counts"]["deadLetters"] == 2
    assert list(await by_value(system)) == [200]

    (tmp_path / "c.jsonl").write_bytes(zstandard.compress("\n".join(lines).encode())[:50])
    assert "cut off" in (await imported(tmp_path / "c.jsonl"))["faults"][0]
    assert (await system.get("/status"))["counts"]["deadLetters"] == 3


@pytest.fixture
def served(tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


async def test_a_url_is_imported_and_its_secrets_are_not_kept(system, tmp_path, served):
    plain = save(tmp_path / "plain", *catalog(100))
    (tmp_path / "latest").write_bytes(zstandard.compress(plain.read_bytes()))
    assert (await imported(f"http://me:hunter2@{served}/latest?signature=hunter2"))["new"] == 1
    detail = await system.get(f"/runs/{run_manifest(100).digest}")
    assert detail["provenance"][0]["origin"] == f"http://{served}/latest"
    gone = await imported(f"http://{served}/gone?signature=hunter2")
    assert gone["faults"] == [f"http://{served}/gone: HTTP 404 Not Found"]
