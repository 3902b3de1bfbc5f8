import pytest

from kernelfeed.errors import ConflictError
from kernelfeed.sources.imports.export_rows import EXPORT_VERSION
from tests.support.commands import kernelfeed
from tests.support.imports import imported, manifests, run_manifest, save


async def test_validate_prints_each_digest_or_the_file_field_and_cause(tmp_path):
    good, bad = manifests(100, 200)[-2:]
    bad["spec"]["status"] = "verified"
    save(tmp_path / "runs.jsonl", good, bad)
    save(tmp_path / "package.json", {"name": "something else"})
    done = await kernelfeed("validate", tmp_path, expect=1)
    assert done.out.startswith(f"{run_manifest(100).digest}  BenchmarkRun  run-100")
    (complaint,) = done.err.splitlines()
    assert complaint.startswith(f"{tmp_path}/runs.jsonl, line 2: spec.status: ")


async def test_a_dry_run_needs_no_server(tmp_path):
    done = await kernelfeed("import", save(tmp_path / "m", *manifests(100, 100)), "--dry-run")
    assert done.out.startswith("Read 2 records: 1 new, 1 unchanged, 0 changed, 0 skipped, 0 rej")


async def test_what_holds_no_results_is_a_failure(tmp_path):
    other = save(tmp_path / "folder/package.json", {"name": "something else"})
    (tmp_path / "empty").mkdir()
    for target, cause in (
        (other, "package.json: it does not hold a trace"),
        (other.parent, "folder: no file in it holds a trace"),
        (tmp_path / "empty", "empty: it holds no JSON or YAML file"),
    ):
        (fault,) = (await imported(target, dry_run=True))["faults"]
        assert fault.startswith(cause)


async def test_a_newer_releases_export_is_refused_whole(tmp_path):
    start = {"version": EXPORT_VERSION + 1, "exportedAt": "2026-08-01T12:00:00Z"}
    file = save(tmp_path / "e.jsonl", {"table": "kernelfeed.start", "row": start})
    with pytest.raises(ConflictError, match="Upgrade Kernelfeed"):
        await imported(file, dry_run=True)
