"""What is particular to FlashInfer, Liger and KernelBench."""

import hashlib
import json

import pytest

from kernelfeed.problems.saving import files_of
from kernelfeed.sources.items import Complete, Notice
from kernelfeed.sources.kernelbench import fetch
from kernelfeed.sources.scrapes import saved_scrape
from tests.support import imports, sites
from tests.support.leaderboard import Reply
from tests.support.mirror import FLASHINFER, KERNELBENCH, read_saved, save, scraped
from tests.support.sites import flashinfer_files, liger_csv, liger_row, traced_solution


async def test_flashinfer_finds_a_solution_by_definition_and_name(mirror):
    files = {"workloads/misc/a.jsonl": b"{}", "blob/a.safetensors": b""}
    for name in ("first", "second"):
        code = [{"path": "main.py", "content": f"# {name}\n"}]
        solution, trace = traced_solution(1, 0.01, definition=name, sources=code)
        definition = imports.DEFINITION | {"name": name}
        files |= flashinfer_files([(solution, trace | {"definition": name})], definition)
    mirror.commit(FLASHINFER, files)
    bundles = (await scraped("flashinfer", mirror)).bundles()
    assert [(b.definition.name, b.solution.sources[0].content) for b in bundles] == [
        ("first", "# first\n"),
        ("second", "# second\n"),
    ]
    assert b"Licence: Apache-2.0" in files_of(bundles[0])["NOTICE"]
    assert len(mirror.requests) == 1 + 6


async def test_flashinfer_labels_a_language_model_even_without_its_solution(mirror):
    files = flashinfer_files([traced_solution(1, 0.01)])
    files |= flashinfer_files([traced_solution(2, 0.01), traced_solution(3, 0.01)], folder="gpt-9")
    del files["solutions/gpt-9/misc/scale_h64/solution_3.json"]
    mirror.commit(FLASHINFER, files)
    read = await scraped("flashinfer", mirror)
    assert [(run.author, run.flags) for run in read.runs] == [
        ("Zoë", ()),
        ("Zoë", ("MODEL_WRITTEN",)),
        ("gpt-9", ("MODEL_WRITTEN",)),
    ]
    assert len(read.bundles()) == 2


async def test_flashinfer_publishes_no_trace_whose_solution_it_could_not_read(mirror):
    mirror.commit(FLASHINFER, flashinfer_files([traced_solution(1, 0.01)]))
    mirror.override("/solutions/", Reply(status=502))
    read = await scraped("flashinfer", mirror)
    assert (read.runs, read.of(Complete), read.causes) == ([], [], ["HTTP 502 Bad Gateway"])


@pytest.mark.parametrize(("folder", "field"), [("definitions", "axes"), ("solutions", "sources")])
async def test_flashinfer_names_a_renamed_field_of_any_file(mirror, folder, field):
    files = flashinfer_files([traced_solution(1, 0.01)])
    (path,) = (path for path in files if path.startswith(folder))
    mirror.commit(FLASHINFER, files | {path: files[path].replace(field.encode(), b"other")})
    read = await scraped("flashinfer", mirror)
    assert (read.runs, read.of(Complete)) == ([], [])
    assert field in read.causes[0]


async def test_a_trace_file_that_is_cut_off_keeps_its_whole_lines(mirror):
    files = flashinfer_files([traced_solution(1, 0.01), traced_solution(2, 0.01)])
    files["traces/baseline/misc/scale_h64.jsonl"] = files["traces/baseline/misc/scale_h64.jsonl"][
        :-30
    ]
    mirror.commit(FLASHINFER, files)
    read = await scraped("flashinfer", mirror)
    assert (len(read.runs), read.of(Complete), len(read.causes)) == (1, [], 1)


def test_peoples_own_traces_are_not_taken_for_flashinfers(tmp_path):
    folder = save(tmp_path / "tree", flashinfer_files([traced_solution(1, 0.01)]))
    assert saved_scrape(folder) is None
    (folder / "revision.json").write_text(json.dumps({"id": FLASHINFER}))
    assert saved_scrape(folder).source == "flashinfer-bench"


@pytest.fixture
def liger(tmp_path):
    async def read(body):
        return await read_saved(save(tmp_path, {"rows.csv": body}) / "rows.csv")

    return read


async def test_liger_counts_the_rest_by_reason(liger):
    config = "extra_benchmark_config_str"
    rows = [
        liger_row("liger", 0.01),
        liger_row("liger", 12, metric_name="memory", metric_unit="MB"),
        liger_row("liger", 900, metric_name="throughput", metric_unit="GB/s"),
        liger_row("torch", "nan"),
        liger_row("liger_cutile", 0.01),
        liger_row("liger", 0.01, kernel_name="dyt"),
        liger_row("liger", 0.01, kernel_operation_mode="no-grad-forward"),
        liger_row("liger", 0.01, gpu_name="NVIDIA Z1"),
        liger_row("liger", 0.01, **{config: '{"M": null, "dtype": "torch.bfloat16"}'}),
        liger_row("liger", 0.01, x_value=1.5),
    ]
    read = await liger(liger_csv(rows))
    unknown = {f"UNKNOWN_{what}": 1 for what in ("PROVIDER", "KERNEL", "MODE", "GPU")}
    assert read.skipped == {"NOT_SPEED": 2, "NO_LATENCY": 1, "UNKNOWN_CASE": 2} | unknown
    (run,) = read.runs
    assert (
        run.external_id
        == "softmax/forward/liger/nvidia-b200/hidden1024-rows64-bf16/2026-05-01-10-00-07"
    )


async def test_liger_leaves_out_a_spread_that_is_not_finite(liger):
    (run,) = (await liger(liger_csv([liger_row("liger", 0.01, y_value_80="inf")]))).runs
    spec = json.loads(run.run.body)["spec"]
    assert ("measurements" in spec, spec["sourceNative"]["metrics"]) == (False, {"ms_50": 0.01})


ROWS = [liger_row("liger", 0.0125), liger_row("torch", 1.5)]
CLEAN = liger_csv(ROWS)
COMMAS = [
    {k: str(v).replace(".", ",") if "y_value" in k else v for k, v in r.items()} for r in ROWS
]
SAVED = {
    "a byte order mark": b"\xef\xbb\xbf" + CLEAN,
    "UTF-16 with tabs": liger_csv(ROWS, delimiter="\t").decode().encode("utf-16"),
    "semicolons and decimal commas": b"sep=;\r\n" + liger_csv(COMMAS, delimiter=";"),
    "a title and empty rows": b"Benchmarks\n\n" + CLEAN.replace(b"\r\n", b"\r\n,,,\r\n"),
    "another order": liger_csv([dict(reversed(row.items())) for row in ROWS]),
    "a header in capitals": CLEAN.replace(b"kernel_name", b" Kernel Name "),
    "typed": liger_csv([row | {"metric_name": "Speed", "x_value": "1,024"} for row in ROWS]),
    "a cell of two lines": liger_csv([row | {"x_label": "hidden\nsize"} for row in ROWS]),
    "a date with slashes": CLEAN.replace(b"2026-05-01", b"2026/05/01"),
    "a month by its name": CLEAN.replace(b"2026-05-01", b"1 May 2026"),
    "no last line end": CLEAN.rstrip(),
}


@pytest.mark.parametrize("form", SAVED)
async def test_liger_reads_a_file_as_people_save_it(liger, form):
    clean, saved = await liger(CLEAN), await liger(SAVED[form])
    assert [run.run.digest for run in saved.runs] == [run.run.digest for run in clean.runs]
    assert (len(saved.runs), saved.causes) == (2, [])


async def test_liger_names_what_it_cannot_read(liger):
    assert "Liger-Kernel's benchmark data" in (await liger(b"a,b\n1,2\n")).causes[0]
    cut = await liger(CLEAN[:-60])
    assert (len(cut.runs), "cut off" in cut.causes[0]) == (1, True)
    for changes, cause in (
        (
            {"timestamp": "01/05/2026 10:00"},
            "timestamp: '01/05/2026 10:00' is not an ISO 8601 time",
        ),
        ({"y_value_50": "1,234"}, "y_value_50"),
        ({"metric_name": "speed."}, "a time is a 'speed', not 'speed.'"),
        ({"x_value": "1.024"}, "x_value: '1.024' is not a plain number"),
        ({"metric_unit": "us"}, "a speed is in ms"),
    ):
        with pytest.raises(ValueError, match=cause):
            await liger(liger_csv([liger_row("liger", 0.01, **changes)], delimiter=";"))


async def test_kernelbench_gives_an_interval_and_bundles_the_very_file_that_was_timed(
    mirror, monkeypatch
):
    name, code = f"level1/{sites.PROBLEM}", b"class Model: ...\n"
    known = fetch.known_problems()[name] | {"sha256": hashlib.sha256(code).hexdigest()}
    monkeypatch.setattr(fetch, "known_problems", lambda: {name: dict(known)})
    timing = sites.timing(2.0, std=0.5, min=1.95)
    files = sites.kernelbench_files({1: timing, 2: timing})
    mirror.commit(KERNELBENCH, files | {f"KernelBench/{name}": code})
    read = await scraped("kernelbench", mirror)
    assert read.runs[0].observed.primary.confidence95 == (1_950_000, 2_098_000)
    assert read.runs[0].external_id == f"H100_Modal/torch/{name}"
    entries = [bundle.solution.spec.entry_point.partition("::")[2] for bundle in read.bundles()]
    assert entries == ["Model", "ModelNew"]

    mirror.commit(KERNELBENCH, files | {f"KernelBench/{name}": code + b"size = 2\n"})
    read = await scraped("kernelbench", mirror)
    assert (len(read.runs), read.bundles(), len(read.of(Notice))) == (2, [], 1)


async def test_kernelbench_is_imported_from_any_part_of_its_tree(tmp_path):
    files = sites.kernelbench_files(dict.fromkeys((1, 2, 3, 4), sites.timing(1.0)))
    files["results/timing/my_own_gpu/" + sites.EAGER] = next(iter(files.values()))
    root, host = save(tmp_path, files), "results/timing/H100_Modal"
    for part, runs in {
        "": 4,
        "results": 4,
        "results/timing": 4,
        host: 2,
        f"{host}/{sites.EAGER}": 1,
    }.items():
        assert len((await read_saved(root / part)).runs) == runs
    assert saved_scrape(root / "results/timing/my_own_gpu") is None
