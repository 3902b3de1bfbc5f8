"""Files that tell of runs which a catalog has, honestly or not."""


def table(export, name):
    return [line["row"] for line in export if line["table"] == f"kernelfeed.{name}"]


async def manifest_of(system, run):
    return await system.get(f"/manifests/{run['digest']}")


async def as_relayed(system, runs, **changes):
    """As KernelIndex's catalog has them. `r2={...}` changes the row of the second."""
    rows = [("sources", {"id": "s", "slug": runs[0]["source"], "name": "Relayed"})]
    for number, run in enumerate(runs, start=1):
        manifest, name = (await system.get(f"/runs/{run['id']}"))["manifest"], f"r{number}"
        spec = manifest["run"]["spec"]
        workload = await system.get(f"/manifests/{spec['workloadDigest']}")
        operation = await system.get(f"/manifests/{workload['spec']['operationSpecDigest']}")
        implementation = await system.get(f"/manifests/{spec['implementationDigest']}")
        ids = {"id": name, "sourceId": "s", "workloadId": name, "implementationId": name}
        rows += [
            ("operations", {"id": name, "manifest": operation}),
            ("workloads", {"id": name, "operationId": name, "manifest": workload}),
            ("implementations", {"id": name, "projectId": "p", "manifest": implementation}),
            ("benchmark_runs", ids | {"manifest": manifest} | changes.get(name, {})),
        ]
    return [{"table": name, "row": row} for name, row in rows]
