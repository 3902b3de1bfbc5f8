"""The pages that lead to runs: home, operations and groups."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response

from kernelfeed.catalog.reads import groups
from kernelfeed.catalog.reads.groups import case_sizes
from kernelfeed.catalog.reads.operations import (
    busiest_operations,
    list_operations,
    operation_detail,
)
from kernelfeed.catalog.reads.runs import manifests_by_digest
from kernelfeed.catalog.reads.totals import totals
from kernelfeed.catalog.search.selection import operations_matching
from kernelfeed.display import facts
from kernelfeed.errors import ConflictError
from kernelfeed.infra.cursors import DEFAULT_LIMIT, Int32, decode_cursor, encode_cursor
from kernelfeed_api.backend import Using
from kernelfeed_api.pages import plots
from kernelfeed_api.pages.feed import read_feed
from kernelfeed_api.pages.rendering import render
from kernelfeed_api.pages.trouble import FEED, trouble
from kernelfeed_api.pages.visitors import READING, page_router

router = page_router()
_BUSIEST = 10
_RECORDS_PLOTTED = 200


@router.api_route("/", methods=READING)
async def home_page(
    request: Request, backend: Using, until: Annotated[int | None, Query(ge=1)] = None
) -> Response:
    database = backend.database.pool
    feed = await read_feed(database, until)
    return render(
        request,
        "home",
        feed=feed,
        sizes=await case_sizes(database, [entry.run for entry in feed.entries if entry.run]),
        newest=until is None,
        trouble=await trouble(request, backend, *FEED),
        totals=await totals(database),
        busiest=await busiest_operations(database, _BUSIEST),
    )


@router.api_route("/operations", methods=READING)
async def operations_page(
    request: Request, backend: Using, q: str = "", cursor: str | None = None
) -> Response:
    page = await list_operations(
        backend.database.pool,
        await operations_matching(backend.database.pool, q),
        DEFAULT_LIMIT,
        cursor,
    )
    return render(request, "operations", page=page, q=q)


@router.api_route("/operations/{slug}", methods=READING)
async def operation_page(
    request: Request, backend: Using, slug: str, cursor: str | None = None
) -> Response:
    database = backend.database.pool
    start = decode_cursor(cursor, Int32) or 0
    operation = await operation_detail(database, slug, DEFAULT_LIMIT, start)
    digests = list(dict.fromkeys(group.workload_digest for group in operation.groups))
    specs = [manifest["spec"] for manifest in await manifests_by_digest(database, *digests)]
    signature, end = operation.manifest["spec"], start + DEFAULT_LIMIT
    return render(
        request,
        "operation",
        operation=operation,
        spec=signature,
        summaries={d: facts.summary(s, signature) for d, s in zip(digests, specs, strict=True)},
        cases=facts.distinct_cases(specs, signature),
        next_cursor=encode_cursor(end) if end < operation.group_count else None,
    )


@router.api_route("/groups/{key}", methods=READING)
async def group_page(
    request: Request,
    backend: Using,
    key: str,
    show: Literal["all", "best", "records"] = "all",
    cursor: str | None = None,
) -> Response:
    database = backend.database.pool
    try:
        group = await groups.get_group(database, key)
    except ConflictError:
        found = await groups.groups_starting_with(database, key, DEFAULT_LIMIT)
        return render(request, "ambiguous", status=409, prefix=key, runs=[], groups=found)
    page = await (
        groups.history(database, group.key, DEFAULT_LIMIT, cursor)
        if show == "records"
        else groups.standings(
            database, group.key, DEFAULT_LIMIT, cursor, best_by_author=show == "best"
        )
    )
    records, bound = await groups.last_records(database, group.key, _RECORDS_PLOTTED)
    workload, operation = await manifests_by_digest(
        database, group.workload_digest, group.operation_digest
    )
    return render(
        request,
        "group",
        group=group,
        workload=workload["spec"],
        show=show,
        page=page,
        summary=facts.summary(workload["spec"], operation["spec"]),
        plot=plots.record_plot(records, bound),
    )
