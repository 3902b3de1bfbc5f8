"""Made-up rows and files, in the shapes of GPU MODE, FlashInfer, Liger and KernelBench."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta

from tests.support import imports
from tests.support.mirror import KERNELBOT

BOARD, CONFIG = "cholesky", "linalg_submissions"
PROBLEM = "1_Square_matrix_multiplication_.py"
EAGER, COMPILED = "baseline_time_torch.json", "baseline_time_torch_compile_inductor_default.json"


def moment(number):
    """A higher number is later."""
    return datetime(2026, 5, 1, tzinfo=UTC) + timedelta(minutes=number)


def site_row(submission, score, user=None, **changes):
    return {
        "submission_id": submission,
        "user_name": user or f"user-{submission}",
        "file_name": "submission.py",
        "submission_time": moment(submission).isoformat(),
        "score": score,
        "rank": 1,
        "prev_score": None,
    } | changes


def site_files(rankings, name=BOARD, visibility="public"):
    """One board's responses by path, from its rows by runner."""
    listed = {"leaderboards": [{"id": 7, "name": name, "visibility": visibility}]}
    cases = [{"n": 8, "seed": 1, "kind": "dense"}, {"n": 16, "seed": 2, "kind": "banded"}]
    board = {"name": name, "benchmarks": cases, "rankings": rankings}
    return {
        path: json.dumps({"code": 0, "message": "Success", "data": data}).encode()
        for path, data in (("leaderboard-summaries", listed), ("leaderboard/7", board))
    }


def dataset_row(submission, score, user=None, **changes):
    user = user or f"user-{submission}"
    return {
        "submission_id": submission,
        "problem_name": BOARD,
        "user_id": f"id of {user}",
        "user_name": user,
        "file_name": "submission.py",
        "submission_time": moment(submission),
        "status": "succeeded",
        "score": score,
        "passed": True,
        "mode": "leaderboard",
        "runner": "B200",
        "code": f"def custom_kernel(data):\n    return data  # {submission}\n",
    } | changes


def parquet_of(rows, **options):
    import pyarrow as pa
    from pyarrow import parquet

    stream = io.BytesIO()
    parquet.write_table(pa.Table.from_pylist(rows), stream, **options)
    return stream.getvalue()


def show_gpu_mode(mirror, shown=(), kept=(), *, name=BOARD, **options):
    """`shown` are the site's rows on B200, and `kept` the dataset's. It is never quite empty."""
    mirror.site = site_files({"B200": list(shown)} if shown else {}, name)
    show_dataset(mirror, [*kept, dataset_row(9999, 1.0, problem_name="eigh")], **options)


def show_dataset(mirror, rows, **options):
    mirror.commit(KERNELBOT, {f"{CONFIG}/train/0000.parquet": parquet_of(rows, **options)})


def flashinfer_files(solutions, definition=imports.DEFINITION, folder="baseline"):
    """From pairs of a solution and its trace."""
    name = definition["name"]
    files = {f"definitions/misc/{name}.json": json.dumps(definition)}
    for solution, _ in solutions:
        files[f"solutions/{folder}/misc/{name}/{solution['name']}.json"] = json.dumps(solution)
    lines = (json.dumps(trace) + "\n" for _, trace in solutions)
    files[f"traces/{folder}/misc/{name}.jsonl"] = "".join(lines)
    return {path: text.encode() for path, text in files.items()}


def traced_solution(number, milliseconds, **changes):
    code = [{"path": "main.py", "content": f"def run(X, k, Y): ...  # {number}\n"}]
    solution = imports.SOLUTION | {"name": f"solution_{number}", "sources": code} | changes
    trace = imports.trace(milliseconds, timestamp=moment(number).isoformat())
    return solution, trace | {"solution": solution["name"]}


def liger_row(provider, milliseconds, **changes):
    return {
        "kernel_name": "softmax",
        "kernel_provider": provider,
        "kernel_operation_mode": "forward",
        "metric_name": "speed",
        "metric_unit": "ms",
        "x_name": "N",
        "x_label": "hidden size",
        "x_value": 1024,
        "y_value_50": milliseconds,
        "y_value_20": 0.001,
        "y_value_80": 0.125,
        "extra_benchmark_config_str": '{"M": 64, "dtype": "torch.bfloat16"}',
        "gpu_name": "NVIDIA B200",
        "timestamp": "2026-05-01 10:00:07",
        "liger_version": "0.7.0",
    } | changes


def liger_csv(rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0] if rows else liger_row("liger", 1)), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def timing(milliseconds, **changes):
    spread = {"std": 0.001, "min": 0.001, "max": 9.0, "num_trials": 100}
    return {"mean": milliseconds, **spread, "hardware": "NVIDIA H100 PCIe"} | changes


def kernelbench_files(timings):
    """From the times of one problem, by the number of a file. Each also times two unknown ones."""
    hosts = ("H100_Modal", "H100_PCIe_LambdaLabs")
    names = [f"{host}/{file}" for host in hosts for file in (EAGER, COMPILED)]
    others = {"998_new.py": timing(1.0), "999_new.py": timing(1.0)}
    return {
        f"results/timing/{name}": json.dumps(
            {"level1": others | ({PROBLEM: timings[number]} if number in timings else {})}
        ).encode()
        for number, name in enumerate(names, 1)
    }


REFERENCE = """\
import torch


def generate_input(seed, rows=8, **sizes):
    return torch.randn(rows, 64, generator=torch.Generator().manual_seed(seed))


def ref_kernel(data):
    return data * 2


def check_implementation(data, output):
    return torch.allclose(output, ref_kernel(data)), "It is not twice the input."
"""


def problem_files(folder="linalg/cholesky_py", cases=({"rows": 8, "seed": 1},)):
    """A GPU MODE problem of our own."""
    files = [
        {"name": "submission.py", "source": "@SUBMISSION@"},
        {"name": "reference.py", "source": "reference.py"},
        {"name": "utils.py", "source": "../utils.py"},
    ]
    task = {"files": files, "tests": cases, "benchmarks": cases, "ranking_by": "geom"}
    return {
        f"problems/{folder}/task.yml": json.dumps(task).encode(),
        f"problems/{folder}/reference.py": REFERENCE.encode(),
        f"problems/{folder.partition('/')[0]}/utils.py": b"# Shared by a competition.\n",
    }
