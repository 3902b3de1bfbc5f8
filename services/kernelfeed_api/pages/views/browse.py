"""The pages that lead to runs: home, and groups."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response

from kernelfeed.catalog.reads import groups
from kernelfeed.catalog.reads.conditions import told_apart
from kernelfeed.catalog.reads.groups import case_sizes
from kernelfeed.catalog.reads.operations import (
    busiest_operations,
)
from kernelfeed.catalog.reads.runs import manifests_by_digest
from kernelfeed.catalog.reads.totals import totals
from kernelfeed.catalog.search.lists import with_code
from kernelfeed.display import facts
from kernelfeed.errors import ConflictError
from kernelfeed.infra.cursors import DEFAULT_LIMIT
from kernelfeed.models.groups import Record
from kernelfeed_api.access import Reader
from kernelfeed_api.backend import Using
from kernelfeed_api.pages import plots
from kernelfeed_api.pages.feed import read_feed
from kernelfeed_api.pages.rendering import render
from kernelfeed_api.pages.visitors import GET_OR_HEAD, page_router
from kernelfeed_api.pages.warnings import FEED, page_warnings

router = page_router()
_BUSIEST = 10
_RECORDS_PLOTTED = 200


@router.api_route("/", methods=GET_OR_HEAD)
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
        warnings=await page_warnings(request, backend, *FEED),
        totals=await totals(database),
        busiest=await busiest_operations(database, _BUSIEST),
    )


@router.api_route("/groups/{key}", methods=GET_OR_HEAD)
async def group_page(
    request: Request,
    backend: Using,
    reader: Reader,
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
    runs = [item.run if isinstance(item, Record) else item for item in page.items]
    twins = await groups.keys_alike(database, group.key)
    return render(
        request,
        "group",
        runs=runs,
        with_code=await with_code(database, runs, reader),
        apart=(await told_apart(database, dict.fromkeys(twins))).get(group.key, {}),
        group=group,
        workload=workload["spec"],
        show=show,
        page=page,
        summary=facts.summary(workload["spec"], operation["spec"]),
        plot=plots.record_plot(records, bound),
    )
