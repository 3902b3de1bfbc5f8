"""Operations, and GPUs."""

from fastapi import Request, Response

from kernelfeed.catalog.reads import places
from kernelfeed.catalog.reads.conditions import told_apart
from kernelfeed.catalog.reads.groups import case_sizes
from kernelfeed.catalog.reads.operations import MAX_GROUPS, list_operations, operation_detail
from kernelfeed.catalog.search.groups import SIGNATURES, WORKLOADS
from kernelfeed.catalog.search.selection import operations_matching
from kernelfeed.display import facts
from kernelfeed.display.finding import conditions
from kernelfeed.infra.cursors import DEFAULT_LIMIT, Int32, decode_cursor, encode_cursor
from kernelfeed.infra.database import Executor
from kernelfeed.models.operations import OperationOrder
from kernelfeed_api.backend import Using
from kernelfeed_api.pages import scaling
from kernelfeed_api.pages.rendering import render
from kernelfeed_api.pages.visitors import GET_OR_HEAD, page_router

router = page_router()
_WINNERS = 10


@router.api_route("/operations", methods=GET_OR_HEAD)
async def operations_page(
    request: Request,
    backend: Using,
    q: str = "",
    sort: OperationOrder = "contested",
    cursor: str | None = None,
) -> Response:
    database = backend.database.pool
    slugs = await operations_matching(database, q)
    page = await list_operations(database, slugs, DEFAULT_LIMIT, cursor, sort)
    return render(request, "operations", page=page, q=q, sort=sort)


@router.api_route("/operations/{slug}", methods=GET_OR_HEAD)
async def operation_page(
    request: Request, backend: Using, slug: str, cursor: str | None = None
) -> Response:
    database = backend.database.pool
    start = decode_cursor(cursor, Int32) or 0
    # The first page has the plot, which takes in more groups than it lists.
    operation = await operation_detail(
        database, slug, DEFAULT_LIMIT if start else MAX_GROUPS, start
    )
    groups, end = operation.groups, start + DEFAULT_LIMIT
    workloads = await WORKLOADS.load(database, (group.workload_digest for group in groups))
    signatures = await SIGNATURES.load(database, (group.operation_digest for group in groups))
    parts = {g.key: (workloads[g.workload_digest], signatures[g.operation_digest]) for g in groups}
    summaries = {key: workload.summary(signature) for key, (workload, signature) in parts.items()}
    led = [scaling.LedGroup(g, g.leader, *parts[g.key]) for g in groups if g.leader and not start]
    listed = groups[:DEFAULT_LIMIT]
    measured = [{"axes": axes} for g in listed for axes in workloads[g.workload_digest].cases]
    return render(
        request,
        "operation",
        operation=operation,
        groups=listed,
        spec=operation.manifest["spec"],
        summaries=summaries,
        apart=await told_apart(database, {g.key: (summaries[g.key], g.gpu) for g in groups}),
        plot=scaling.scaling_plot(led, await _series_labels(database, led)),
        winners=scaling.winners(led) if len(led) > 1 else [],
        cases=facts.distinct_cases(measured, operation.manifest["spec"]),
        next_cursor=encode_cursor(end) if end < operation.group_count else None,
    )


async def _series_labels(
    database: Executor, led: list[scaling.LedGroup]
) -> dict[tuple[str, ...], str]:
    examples = {scaling.conditions_of(each.group): each.group for each in led}
    apart = await told_apart(
        database, {group.key: group.gpu for group in examples.values()}, besides="workload"
    )
    return {
        shared: ", ".join([group.gpu, *conditions(apart.get(group.key, {}))])
        for shared, group in examples.items()
    }


@router.api_route("/gpus", methods=GET_OR_HEAD)
async def gpus_page(request: Request, backend: Using) -> Response:
    return render(request, "gpus", gpus=await places.list_gpus(backend.database.pool))


@router.api_route("/gpus/{name}", methods=GET_OR_HEAD)
async def gpu_page(
    request: Request, backend: Using, name: str, cursor: str | None = None
) -> Response:
    database = backend.database.pool
    gpu, start = await places.get_gpu(database, name), decode_cursor(cursor, Int32) or 0
    contests = await places.contests_on(database, gpu, DEFAULT_LIMIT + 1, start)
    return render(
        request,
        "gpu",
        gpu=gpu,
        contests=contests[:DEFAULT_LIMIT],
        sizes=await case_sizes(database, [contest.leader for contest in contests]),
        winners=await places.winners_on(database, gpu, _WINNERS),
        next_cursor=encode_cursor(start + DEFAULT_LIMIT) if contests[DEFAULT_LIMIT:] else None,
    )
