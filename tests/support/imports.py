"""Made-up files of each kind that `import` reads, and importing them without a process."""

import io
import json
import os
import time

import pytest

from kernelfeed.catalog.check import check_catalog
from kernelfeed.catalog.export.writer import write_export
from kernelfeed.catalog.undoing.imports import list_imports, undo_import
from kernelfeed.infra import presence
from kernelfeed.infra.schema import migrate
from kernelfeed.infra.streams import GROUPS_TOUCHED
from kernelfeed.manifests import BenchmarkRun, ImplementationRevision, make
from kernelfeed.problems import mapping
from kernelfeed.problems.definition import Definition, Workload
from kernelfeed.sources.imports.traces import mapper as trace_manifests
from kernelfeed_cli.importing import import_files
from kernelfeed_cli.views.scrapes import account_of
from kernelfeed_scraper.fingerprints import forget_saved

DEFINITION = {
    "name": "scale_h64",
    "op_type": "elementwise",
    "axes": {"M": {"type": "var"}, "H": {"type": "const", "value": 64}},
    "inputs": {"X": {"shape": ["M", "H"], "dtype": "float16"}, "k": {"dtype": "float32"}},
    "outputs": {"Y": {"shape": ["M", "H"], "dtype": "float16"}},
    "reference": "def run(X, k):\n    return X * k\n",
}
SOLUTION = {
    "name": "scale_fused",
    "definition": "scale_h64",
    "author": "Zoë",
    "spec": {"language": "triton", "target_hardware": ["H100"], "entry_point": "main.py::run"},
    "sources": [{"path": "main.py", "content": "def run(X, k, Y): ...\n"}],
}
WORKLOAD = {
    "axes": {"M": 8},
    "inputs": {"X": {"type": "random"}, "k": {"type": "scalar", "value": 2}},
}


def trace(latency_ms=0.5, **evaluation):
    return {
        "definition": DEFINITION["name"],
        "workload": WORKLOAD,
        "solution": SOLUTION["name"],
        "evaluation": {
            "status": "PASSED",
            "environment": {"hardware": "NVIDIA_H100", "libs": {"torch": "2.9.1", "cuda": "13.0"}},
            "timestamp": "2026-03-17T14:21:51.613904",
            "log": "compiled\n",
            "correctness": {"max_relative_error": 0.01, "max_absolute_error": 0.0},
            "performance": {
                "latency_ms": latency_ms,
                "reference_latency_ms": 0,
                "speedup_factor": 0,
            },
        }
        | evaluation,
    }


def shared_manifests():
    definition = Definition.model_validate(DEFINITION)
    operation = mapping.operation_manifest(definition)
    named = trace_manifests.named_implementation(definition, operation.digest, "scale_fused")
    spec = json.loads(named.body)["spec"]
    given = trace_manifests.Environment(hardware="B200")
    return {
        "operation": operation,
        "workload": mapping.case_manifest(definition, operation.digest, Workload(**WORKLOAD)),
        "implementation": make(
            ImplementationRevision, {"name": "fused", "authors": [{"name": "Zoë"}]}, spec
        ),
        "protocol": trace_manifests.protocol("flashinfer-bench"),
        "environment": trace_manifests.environment(given),
    }


def run_manifest(nanoseconds):
    parts = {n: m.digest for n, m in shared_manifests().items() if n != "operation"}
    spec = {f"{name}Digest": digest for name, digest in parts.items()} | {
        "status": "passed",
        "timing": {"primaryStatistic": "mean", "latencyNs": {"mean": nanoseconds}},
        "observedAt": "2026-08-01T12:00:00Z",
    }
    return make(BenchmarkRun, {"name": f"run-{nanoseconds}"}, spec)


def manifests(*nanoseconds):
    sealed = [*shared_manifests().values(), *map(run_manifest, nanoseconds)]
    return [json.loads(each.body) for each in sealed]


def catalog(*nanoseconds, **changes):
    """As KernelIndex exports it. `r100={...}` changes the row of the run that took 100 ns."""
    parts = {name: json.loads(each.body) for name, each in shared_manifests().items()}
    policy = {"url": "https://bench.example/data", "license": "MIT", "attribution": "By Bench"}
    rows = [
        ("sources", {"id": "s", "slug": "bench", "name": "The Bench", "policy": policy}),
        ("operations", {"id": "o", "manifest": parts["operation"]}),
        ("workloads", {"id": "w", "operationId": "o", "manifest": parts["workload"]}),
        ("implementations", {"id": "i", "projectId": "p", "manifest": parts["implementation"]}),
    ]
    for value in nanoseconds:
        run = run_manifest(value)
        manifest = {name: parts[name] for name in ("protocol", "environment")}
        row = {
            "id": f"r{value}",
            "runDigest": run.digest,
            "manifest": manifest | {"run": json.loads(run.body)},
        }
        row |= {"sourceId": "s", "workloadId": "w", "implementationId": "i"}
        rows.append(("benchmark_runs", row | changes.get(row["id"], {})))
    return [{"table": table, "row": row} for table, row in rows]


def save(path, *documents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(each) + "\n" for each in documents))
    return path


async def imported(*targets, source=None, full=False, dry_run=False, **options):
    """What `kernelfeed import --wait --json` prints."""
    names = list(map(str, targets))
    outcome = await import_files(
        names, source=source, wait=True, full=full, dry_run=dry_run, **options
    )
    return account_of(outcome, dry_run=dry_run)


async def exported(database, path):
    file = io.BytesIO()
    async with database.transaction("repeatable_read") as transaction:
        await write_export(transaction, file, lambda done, total: None, with_private_code=True)
    path.write_bytes(file.getvalue())
    return [json.loads(line) for line in file.getvalue().splitlines()]


async def catalog_as_seen(system):
    """Runs and record histories, by digest."""
    runs = await system.runs()
    digests = {run["id"]: run["digest"] for run in runs}
    seen = {}
    for run in runs:
        links = {
            name: digests.get(run[name]) for name in ("supersedes", "supersededBy", "failedBy")
        }
        seen[run["digest"]] = run | links | {"id": None, "publishedAt": None}
    for key in {run["comparisonKey"] for run in runs}:
        seen[key] = [each["run"]["digest"] for each in await system.items(f"/groups/{key}/history")]
    return seen


async def has_scheduler(system):
    return (await presence.copies(system.bus, ["scheduler"]))["scheduler"]


@pytest.fixture
def start_afresh(system):
    """Empties the installation, as if the services had moved to new servers."""

    async def empty():
        await system.idle()
        running = system.running
        await system.stop()
        await system.database.pool.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        await system.bus.redis.flushdb()
        await migrate(system.database)
        await system.start(*running)

    return empty


def written(path, days_ago):
    """A file or a folder, as if it had been saved that long ago."""
    moment = time.time() - days_ago * 86400
    for file in (path, *(path.rglob("*") if path.is_dir() else ())):
        os.utime(file, (moment, moment))
    return path


def trace_by(author, latency_ms=0.5, workload=WORKLOAD, **evaluation):
    """A solution of that author's, and a trace of it."""
    name = f"scale_{latency_ms}" if evaluation.pop("own_name", False) else f"scale_{author!a}"
    sources = [{"path": "main.py", "content": f"# {name}\ndef run(X, k, Y): ...\n"}]
    solution = SOLUTION | {"name": name, "author": author, "sources": sources}
    return solution, trace(latency_ms, **evaluation) | {"solution": name, "workload": workload}


async def ranked(system, **filters):
    """Each ranked run's author and value, best first."""
    runs = [run for run in await system.runs(**filters) if run["rank"]]
    runs.sort(key=lambda run: (run["rank"], run["author"]))
    return [(run["author"], run["primary"]["value"]) for run in runs]


async def is_sound(system):
    """As `kernelfeed check` finds it, with nothing left to rank."""
    await system.idle()
    found = await check_catalog(system.database, lambda done, total: None)
    assert (found.differences, found.groups_in_flight) == ([], 0)
    return True


async def undone(system, import_id=None):
    """The newest import, unless one is named."""
    import_id = import_id or (await list_imports(system.database.pool, 1))[0].id
    async with system.database.transaction() as transaction:
        undoing = await undo_import(transaction, import_id)
    await forget_saved(system.bus)
    await system.bus.notify(GROUPS_TOUCHED)
    await system.idle()
    return undoing
