"""`python -m benchmarks.baselines.bare_insert URL FOLDER`: rows to manifests, in batches.

It validates nothing, keeps no raw record, and ranks and announces nothing. Each row's two manifests
are made from plain dictionaries. What a kernel's rows share comes from the mapper, once.
"""

import asyncio
import sys
from pathlib import Path

import asyncpg
import orjson

from kernelfeed.manifests import BenchmarkRun, ImplementationRevision, make_unchecked
from kernelfeed.problems.mapping import nanoseconds
from kernelfeed.sources.sol_execbench.mappers import ListMapper

BATCH = 1000
_TABLE = 'CREATE TABLE bare (digest text COLLATE "C" PRIMARY KEY, kind text, body bytea)'
_INSERT = (
    "INSERT INTO bare SELECT * FROM unnest($1::text[], $2::text[], $3::bytea[])"
    " ON CONFLICT DO NOTHING"
)
_METRICS = ("latency_ms", "sol_score", "avg_speedup", "fast_1_count", "fast_1_total")


def manifests(kernel, rows):
    mapper, specs = ListMapper(orjson.dumps({"kernel": kernel}).decode()), {}
    yield from mapper.shared_manifests()
    for row in rows:
        stack = row["gpu_type"], row["evaluation_stack_version"]
        if stack not in specs:
            first = mapper.map(orjson.dumps(row).decode()).outcome
            specs[stack] = [orjson.loads(m.body)["spec"] for m in (first.implementation, first.run)]
        yield from _manifests_of(row, *specs[stack])


def _manifests_of(row, implementation_spec, run_spec):
    name, title = f"sol-submission-{row['id']}", f"{row['username']} · {row['kernel_name']}"
    implementation = make_unchecked(
        ImplementationRevision,
        {"name": name, "title": title, "authors": [{"name": row["username"]}]},
        implementation_spec | {"projectRevision": {"version": f"submission-{row['id']}"}},
    )
    native = {"externalId": str(row["id"]), "metrics": {key: row[key] for key in _METRICS}}
    latency = {"mean": nanoseconds(row["latency_ms"])}
    labels = {"worker": row["worker_id"]}
    run = make_unchecked(
        BenchmarkRun,
        {"name": name, "title": f"{title} · {row['gpu_type']}", "labels": labels},
        run_spec
        | {
            "implementationDigest": implementation.digest,
            "timing": {"primaryStatistic": "mean", "latencyNs": latency},
            "sourceNative": run_spec["sourceNative"] | native,
            "observedAt": f"{row['finished_at']}.000Z",
        },
    )
    return implementation, run


async def main(url, folder):
    connection, batch = await asyncpg.connect(url), []
    await connection.execute(_TABLE)
    for file in (folder / "kernels").iterdir():
        kernel = orjson.loads(file.read_bytes())["data"]
        rows = orjson.loads((folder / "submissions" / file.name).read_bytes())["data"]
        for sealed in manifests(kernel, rows["submissions"]):
            batch.append((sealed.digest, sealed.kind.__name__, sealed.body))
            if len(batch) == BATCH:
                await connection.execute(_INSERT, *zip(*batch, strict=True))
                batch = []
    if batch:
        await connection.execute(_INSERT, *zip(*batch, strict=True))
    await connection.close()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2])))
