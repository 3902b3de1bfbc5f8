import asyncio
import json
from datetime import UTC, datetime

from fastapi import Request, Response
from pydantic import BaseModel, FiniteFloat, ValidationError

from kernelfeed.catalog.artifacts import artifact_sizes, get_artifact
from kernelfeed.catalog.code_access import readable
from kernelfeed.catalog.reads.code import codes_of, rivals_with_code
from kernelfeed.catalog.reads.directory import name_of
from kernelfeed.catalog.reads.groups import case_sizes, get_group
from kernelfeed.catalog.reads.runs import manifests_by_digest, run_detail, runs_starting_with
from kernelfeed.catalog.runs import runs_by_id
from kernelfeed.display import facts
from kernelfeed.display.labels import case_of, statistic_of
from kernelfeed.errors import ConflictError
from kernelfeed.infra.cursors import DEFAULT_LIMIT
from kernelfeed.infra.database import Executor
from kernelfeed.models.groups import Group
from kernelfeed.models.runs import RunDetail
from kernelfeed.reruns.obstacles import obstacle_to_rerun
from kernelfeed.sources.registry import source_of
from kernelfeed_api.access import Reader
from kernelfeed_api.backend import Using
from kernelfeed_api.pages import listings, plots
from kernelfeed_api.pages.citations import cite
from kernelfeed_api.pages.rendering import render
from kernelfeed_api.pages.visitors import GET_OR_HEAD, page_router

router = page_router()
_SAMPLES_BYTES = 256 << 10


class _Samples(BaseModel):
    unit: str
    samples: list[FiniteFloat]


@router.api_route("/runs/{reference}", methods=GET_OR_HEAD)
async def run_page(request: Request, backend: Using, reader: Reader, reference: str) -> Response:
    database = backend.database.pool
    try:
        run = await run_detail(backend.database, reference, reader)
    except ConflictError:
        runs = await runs_starting_with(database, reference, DEFAULT_LIMIT)
        sizes = await case_sizes(database, runs)
        return render(request, "ambiguous", status=409, prefix=reference, runs=runs, sizes=sizes)
    spec = run.manifest.run["spec"]
    group = await get_group(database, run.comparison_key)
    implementation, workload, operation = await manifests_by_digest(
        database, spec["implementationDigest"], group.workload_digest, group.operation_digest
    )
    open_to_reader = await readable(
        database, [run.bundle, *(a.digest for a in run.artifacts)], reader
    )
    stored = await artifact_sizes(database, [each.digest for each in run.artifacts])
    credit, today = run.credit, datetime.now(UTC).date()
    assert credit is not None
    code = (await codes_of(database, [run], reader))[run.id]
    files, rivals = {}, {}
    if run.bundle and code.access == "here":
        files = dict(await listings.files_of(database, run.bundle, reader))
        rivals = await rivals_with_code(database, run, reader)
    name = name_of(run.operation)
    return render(
        request,
        "run",
        code=code,
        listings=await asyncio.to_thread(listings.listings_of, files) if files else [],
        rivals=rivals,
        run=run,
        spec=spec,
        group=group,
        implementation=implementation["spec"],
        workload=workload["spec"],
        summary=facts.summary(workload["spec"], operation["spec"]),
        cases=facts.distinct_cases([workload["spec"]], operation["spec"]),
        relatives=await runs_by_id(database, [i for i in (run.supersedes, run.superseded_by) if i]),
        credit=credit,
        bundle=run.bundle,
        obstacle=await obstacle_to_rerun(
            database, run, implementation["spec"], may_read_code=run.bundle in open_to_reader
        ),
        caveat=source.caveat(run.operation) if (source := source_of(run.source)) else None,
        open_to_reader=open_to_reader,
        stored=stored,
        bars=_bars(run, group),
        plot=await _samples_plot(
            database, run, {d: stored[d] for d in open_to_reader if d in stored}
        ),
        measurements=facts.measurement_facts(spec, statistic_of(run)),
        manifest=json.dumps(run.manifest.as_json(), indent=2, ensure_ascii=False),
        citation=cite(run, name, case_of(group.workload), credit.name, backend.settings.url, today),
    )


def _bars(run: RunDetail, group: Group) -> list[plots.Bar]:
    if run.primary is None:
        return []
    leader = group.leader
    rival = leader.primary.value if leader and leader.primary and leader.id != run.id else None
    values = {"Hardware bound": run.bound_ns, "Leader": rival, "This run": run.primary.value}
    return plots.bars(values, run.primary.unit)


async def _samples_plot(
    database: Executor, run: RunDetail, sizes: dict[str, int]
) -> plots.Plot | None:
    """An artifact may come from a file, so it may hold anything."""
    digest = next((each.digest for each in run.artifacts if each.kind == "samples"), "")
    if not 0 < sizes.get(digest, 0) <= _SAMPLES_BYTES:
        return None
    _, body = await get_artifact(database, digest) or ("", b"")
    try:
        found = _Samples.model_validate_json(body)
    except ValidationError:
        return None
    return plots.samples_plot(found.samples, run) if found.unit == "ns" else None
