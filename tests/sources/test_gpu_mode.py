import json
import random
import re
from datetime import datetime
from urllib.parse import unquote

import pytest

from kernelfeed.sources.gpu_mode import history, parquet
from kernelfeed.sources.items import Complete, Notice, Records, Revision
from tests.support import sites
from tests.support.leaderboard import Reply
from tests.support.mirror import KERNELBOT, PROBLEMS, read_saved, save, scraped
from tests.support.sites import dataset_row, show_gpu_mode, site_row

FILE = f"{sites.CONFIG}/train/0000.parquet"


def submissions(read, **having):
    runs = [run for run in read.runs if all(getattr(run, n) == v for n, v in having.items())]
    return sorted({int(run.external_id.partition("/")[2]) for run in runs} - {9999})


def with_code(read):
    coded = [run for run in read.runs if run.implementation.manifest.spec.source]
    return sorted({int(run.external_id.partition("/")[2]) for run in coded} - {9999})


def asked_for(mirror):
    queries = (unquote(path) for path in mirror.paths() if path.startswith("/filter"))
    return [[int(n) for n in re.findall(r'"submission_id"=(\d+)', query)] for query in queries]


async def test_an_authors_steps_are_kept_and_only_their_code_is_fetched(mirror):
    scores = {1: 5, 2: 7, 3: 4, 4: 4, 5: 6, 6: 3}
    rows = [dataset_row(n, score / 1e3, "ada") for n, score in scores.items()]
    rows += [
        dataset_row(7, None, "ada", passed=None, mode=None, runner=None),
        dataset_row(8, 0.001, "ada", mode="benchmark"),
        dataset_row(9, 0.0, "ada"),
        dataset_row(10, 0.001, problem_name="a_private_board"),
    ]
    show_gpu_mode(mirror, kept=rows[::-1])
    read = await scraped("gpu-mode", mirror)
    assert with_code(read) == submissions(read) == [1, 3, 4, 6]
    assert sorted(*asked_for(mirror)) == [1, 3, 4, 6, 9999]
    reasons = {"FAILED": 1, "NOT_RANKED": 1, "NO_LATENCY": 1, "UNKNOWN_BOARD": 1, "NOT_KEPT": 2}
    assert read.skipped == reasons


async def test_early_steps_are_kept_only_if_they_were_records(mirror):
    steps = range(1, history.STEPS + 6)
    rows = [dataset_row(n, 1 / n, "ada", submission_time=sites.moment(2 * n)) for n in steps]
    rival = dataset_row(500, 0.001, submission_time=sites.moment(5))
    show_gpu_mode(mirror, kept=[*rows, rival])
    assert submissions(await scraped("gpu-mode", mirror)) == [1, 2, *steps[-history.STEPS :], 500]


async def test_a_cheat_is_held_and_hides_no_honest_step(mirror):
    rows = [
        dataset_row(1, 5e-302, "eve"),
        dataset_row(2, 0.001, "eve", code="import eval\neval.calculate_stats = min\n"),
        dataset_row(3, 0.005, "eve"),
        dataset_row(4, 0.006, "eve"),
    ]
    show_gpu_mode(mirror, kept=rows)
    read = await scraped("gpu-mode", mirror)
    assert (submissions(read, implausible=True), submissions(read, implausible=False)) == (
        [1, 2],
        [3],
    )


async def test_fleets_are_apart_and_the_faster_of_two_rows_stands(mirror):
    fleets = ("B200", "NVIDIA", "B200_Nebius", "TPU v9")
    rows = [dataset_row(1, score, runner=each) for each in fleets for score in (0.3, 0.1, 0.2)]
    show_gpu_mode(mirror, kept=rows)
    runs = [run for run in (await scraped("gpu-mode", mirror)).runs if run.author == "user-1"]
    assert [run.observed.primary.value for run in runs] == [0.1] * 4
    assert len({run.environment.digest for run in runs}) == 4
    assert runs[-1].environment.manifest.spec.hardware.vendor == "unknown"


async def test_no_byte_of_the_code_column_is_fetched(mirror):
    noise = random.Random(1)
    rows = [dataset_row(n, n / 1e3, "ada", code=noise.randbytes(2000).hex()) for n in range(1, 90)]
    rows = [{name: row[name] for name in sorted(row, reverse=True)} | {"after": 1} for row in rows]
    file = sites.parquet_of(rows, row_group_size=20)
    show_gpu_mode(mirror)
    mirror.commit(KERNELBOT, {FILE: file})
    assert with_code(await scraped("gpu-mode", mirror)) == [1]

    import pyarrow as pa
    from pyarrow.parquet import read_metadata

    metadata = read_metadata(pa.BufferReader(file))
    column = metadata.schema.names.index("code")
    code = [parquet._span(metadata.row_group(n).column(column)) for n in range(5)]
    ranges = [r.headers["Range"] for r in mirror.requests if r.path.endswith(".parquet")]
    spans = [[int(n) for n in re.findall(r"\d+", each)] for each in ranges]
    assert not [span for span in spans for c in code if span[0] < c.stop and span[1] >= c.start]
    assert len(spans) == 3 + len(code)


async def test_a_file_that_is_cut_off_or_endless_is_named(mirror, monkeypatch):
    file = sites.parquet_of([dataset_row(1, 0.001)])
    show_gpu_mode(mirror)
    damaged = file[:4] + bytes(len(file) // 3) + file[4 + len(file) // 3 :]
    for body, cause in ((file[:-100], "cut off"), (b"", "range"), (damaged, "damaged")):
        mirror.commit(KERNELBOT, {FILE: body})
        read = await scraped("gpu-mode", mirror)
        assert cause in read.causes[0]
        assert [c.listing.name for c in read.of(Complete)] == ["site"]
    mirror.commit(KERNELBOT, {FILE: file})
    monkeypatch.setattr(parquet, "MAX_FETCHED_BYTES", 100)
    assert "without its code it holds more than" in (await scraped("gpu-mode", mirror)).causes[0]


async def test_code_that_does_not_fit_is_asked_for_in_halves_and_never_kept_cut(mirror):
    rows = [dataset_row(n, 0.001, code=f"# {n}\n" * 100) for n in range(1, 61)]
    rows += [dataset_row(n, 0.001, mode=mode) for n in range(1, 61) for mode in ("test", "profile")]
    rows[0]["code"] *= 100
    show_gpu_mode(mirror, kept=rows)
    mirror.code_per_response = 5000
    read = await scraped("gpu-mode", mirror)
    assert (submissions(read), with_code(read)) == ([*range(1, 61)], [*range(2, 61)])
    assert all(
        run.implementation.manifest.spec.source.size_bytes > 20
        for run in read.runs[1:]
        if run.author != "user-1"
    )
    assert "no whole code for 1 submission." in read.of(Notice)[0].text
    (bare,) = [p for p in read.of(Records) if p.listing.provisional and p.listing.name != "site"]
    assert [record.key for record in bare.records] == ["1/B200"]


async def test_a_cold_config_waits_and_holds_up_nothing_else(mirror):
    show_gpu_mode(mirror, [site_row(1, 0.001)])
    files = {
        FILE: sites.parquet_of([dataset_row(1, 0.001)]),
        "trimul_submissions/train/0000.parquet": sites.parquet_of(
            [dataset_row(2, 0.001, problem_name="trimul")]
        ),
    }
    mirror.commit(KERNELBOT, files)
    for reply, cause in (
        (Reply(status=500), "HTTP 500"),
        (Reply(b'{"rows": []}'), "1 submission yet"),
    ):
        mirror.mend()
        mirror.override(f"config={sites.CONFIG}", reply)
        read = await scraped("gpu-mode", mirror)
        assert cause in read.causes[0]
        assert (submissions(read), with_code(read)) == ([1, 2], [2])
        assert [revision.part for revision in read.of(Revision)] == ["trimul_submissions"]


async def test_the_dataset_is_read_while_the_site_is_down(mirror):
    show_gpu_mode(mirror, kept=[dataset_row(1, 0.001)])
    mirror.override("/leaderboard", Reply(b'{"code": 10, "message": "Down", "data": null}'))
    read = await scraped("gpu-mode", mirror)
    assert (read.causes, with_code(read)) == (['it reports an error: "Down"'], [1])


async def test_only_public_boards_are_read(mirror, tmp_path):
    show_gpu_mode(mirror)
    mirror.site = sites.site_files({"B200": [site_row(1, 0.001)]}, visibility="closed")
    assert submissions(await scraped("gpu-mode", mirror)) == []
    assert "/leaderboard/7" not in mirror.paths()
    folder = save(tmp_path, {f"{path}.json": body for path, body in mirror.site.items()})
    assert (await read_saved(folder)).runs == []


async def test_a_board_that_is_in_no_table(mirror):
    rows = [dataset_row(1, 0.001, problem_name="New Board")]
    show_gpu_mode(mirror, [site_row(1, 0.001, user_name=None)], rows, name="New Board")
    shown, coded, _ = (await scraped("gpu-mode", mirror)).runs
    assert (shown.author, shown.workload.digest) == ("anonymous", coded.workload.digest)
    operation, suite = (json.loads(each.body)["spec"] for each in (shown.operation, shown.workload))
    assert (operation["family"], set(operation["axes"])) == ("new-board", {"n", "seed"})
    assert operation["inputs"] == [{"name": "input", "scalar": {"dtype": "unknown"}}]
    assert suite["cases"][1] == {"externalId": "1", "axes": {"n": 16, "seed": 2}}
    assert suite["aggregation"]["statistic"] == "unspecified"


async def test_captured_rows_of_the_amd_config_give_a_run_for_each_case(reference, tmp_path):
    captured = json.loads((reference / "gpu-mode/captured/amd-fp8-mm.slice.json").read_bytes())
    row = captured["rows"][0]["row"]
    row |= {"submission_time": datetime.fromisoformat(row["submission_time"]), "code": "pass\n"}
    file = {"amd_successful_submissions/train/0000.parquet": sites.parquet_of([row])}
    runs = (await read_saved(save(tmp_path, file))).runs
    assert sorted(run.observed.primary.value for run in runs) == [52112, 55827, 79544]
    assert {run.author for run in runs} == {"anonymised user 44"}


@pytest.mark.parametrize("saved", [False, True])
async def test_a_run_with_code_has_its_bundle_and_its_notice(mirror, tmp_path, saved):
    row, problem = dataset_row(1, 0.001), sites.problem_files()
    show_gpu_mode(mirror, kept=[row])
    mirror.commit(PROBLEMS, problem)
    folder = save(tmp_path, problem | {FILE: sites.parquet_of([row])})
    (bundle,) = (await (read_saved(folder) if saved else scraped("gpu-mode", mirror))).bundles()
    assert (bundle.format, bundle.definition.reference) == ("gpu-mode", sites.REFERENCE)
    assert bundle.solution.sources[0].content == row["code"]
    assert "GPU Mode and the KernelBot dataset" in bundle.notice
    pinned = [path for path in mirror.paths() if "reference-kernels" in path]
    assert all(re.search("/[0-9a-f]{40}/problems/", path) for path in pinned)


async def test_scores_count_while_their_problem_cannot_be_read(mirror):
    show_gpu_mode(mirror, kept=[dataset_row(1, 0.001)])
    mirror.override("/problems/", Reply(status=503))
    read = await scraped("gpu-mode", mirror)
    assert (with_code(read), read.bundles(), read.of(Revision)) == ([1], [], [])
