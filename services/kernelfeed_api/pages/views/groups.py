from typing import Literal

from fastapi import Request, Response

from kernelfeed.catalog.reads import groups
from kernelfeed.catalog.reads.runs import manifests_by_digest
from kernelfeed.errors import ConflictError
from kernelfeed.infra.cursors import DEFAULT_LIMIT
from kernelfeed_api.backend import Using
from kernelfeed_api.pages import plots, workloads
from kernelfeed_api.pages.rendering import render
from kernelfeed_api.pages.visitors import READING, page_router

router = page_router()
_RECORDS_PLOTTED = 200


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
        summary=workloads.summary(workload["spec"], operation["spec"]),
        plot=plots.record_plot(records, bound),
    )
