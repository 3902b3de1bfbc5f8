from typing import Annotated, NamedTuple

from fastapi import Query, Request, Response

from kernelfeed.catalog.comparison import Conditions
from kernelfeed.catalog.reads.comparisons import MAX_RUNS, compare
from kernelfeed.catalog.reads.directory import name_of
from kernelfeed.catalog.reads.groups import get_group
from kernelfeed.display.labels import reference_in, statistic_of
from kernelfeed.errors import ConflictError, InvalidError, NotFoundError
from kernelfeed.models.groups import Group
from kernelfeed.models.runs import Run
from kernelfeed_api.backend import Using
from kernelfeed_api.pages.rendering import render
from kernelfeed_api.pages.visitors import GET_OR_HEAD, page_router

router = page_router()


class _Condition(NamedTuple):
    text: str
    # What must be equal. Two conditions can read alike and still differ.
    identity: str


@router.api_route("/compare", methods=GET_OR_HEAD)
async def compare_page(
    request: Request, backend: Using, run: Annotated[list[str], Query(default_factory=list)]
) -> Response:
    database = backend.database.pool
    typed = list(filter(None, map(str.strip, run)))
    if len(typed) < 2:
        return render(request, "choose", references=typed, fault=None)
    try:
        references = list(map(reference_in, typed))
        comparison = await compare(database, list(dict.fromkeys(references)))
    except (ConflictError, InvalidError, NotFoundError) as error:
        return render(request, "choose", status=error.status, references=typed, fault=error)
    keys = {each.comparison_key for each in comparison.runs}
    groups = {key: await get_group(database, key) for key in keys}
    columns = [_conditions(each, groups[each.comparison_key]) for each in comparison.runs]
    ranked = sorted(
        (each for each in comparison.runs if each.rank), key=lambda each: each.rank or 0
    )
    return render(
        request,
        "compare",
        comparison=comparison,
        conditions=dict(zip(Conditions._fields, zip(*columns, strict=True), strict=True)),
        best=ranked[0].primary if ranked and comparison.comparable else None,
        has_room=len(references) < MAX_RUNS,
    )


def _conditions(run: Run, group: Group) -> list[_Condition]:
    metric = f"{run.primary.metric}, {statistic_of(run)}" if run.primary else "none"
    return [
        _Condition(name_of(run.operation), group.operation_digest),
        _Condition(group.workload, group.workload_digest),
        _Condition(group.protocol, group.protocol_digest),
        _Condition(group.gpu, group.environment_digest),
        _Condition("the workload’s rule", group.correctness_key),
        _Condition(metric, group.metric),
    ]
