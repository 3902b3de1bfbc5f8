"""The search box's answer, and lists of runs: all that match, and one author's."""

from contextlib import suppress
from typing import Any

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from pydantic import ValidationError

from kernelfeed.catalog.reads.groups import case_sizes
from kernelfeed.catalog.reads.operations import list_operations
from kernelfeed.catalog.reads.places import places_lost
from kernelfeed.catalog.reads.totals import get_author
from kernelfeed.catalog.search import resolver
from kernelfeed.catalog.search.lists import list_runs, with_code
from kernelfeed.catalog.search.pasted import pasted_in
from kernelfeed.catalog.search.selection import operations_matching
from kernelfeed.catalog.state import EVIDENCE_LEVELS
from kernelfeed.display.labels import short
from kernelfeed.errors import ConflictError, InvalidError, NotFoundError, explain
from kernelfeed.infra.cursors import DEFAULT_LIMIT, Int32, decode_cursor, encode_cursor
from kernelfeed.infra.database import Executor
from kernelfeed.models.keys import ApiKey
from kernelfeed.models.runs import RunFilter
from kernelfeed_api.access import Reader
from kernelfeed_api.backend import Using
from kernelfeed_api.pages.links import atom_url, group_url, link
from kernelfeed_api.pages.rendering import render
from kernelfeed_api.pages.visitors import GET_OR_HEAD, page_router

router = page_router()
_OPERATIONS_SUGGESTED = 6
_FEED_FILTERS = {"source", "operation", "group", "gpu", "author", "evidence", "flag", "maxRank"}


@router.api_route("/find", methods=GET_OR_HEAD)
async def find_page(
    request: Request, backend: Using, reader: Reader, q: str = "", more: bool = False
) -> Response:
    database = backend.database.pool
    if not q.strip():
        return render(request, "find", q="", found=None, fault=None)
    try:
        limit = resolver.MAX_GROUPS if more else resolver.DEFAULT_GROUPS
        found, fault = await resolver.find(database, q, reader, limit), None
    except (InvalidError, NotFoundError, ConflictError) as error:
        found, fault = None, error
    if found and found.answers and (terms := found.understood.terms):
        run = found.answers[0].run
        pasted = {"run": f"/runs/{run.id}", "group": group_url(run.comparison_key)}
        if (
            terms[0].value in (short(run.digest), short(run.comparison_key))
            and terms[0].field in pasted
        ):
            return RedirectResponse(pasted[terms[0].field], 303)
    # A source's id, or a part of an author's name, names runs but no kernel to use.
    is_lost = found is None or not (found.answers or found.choices)
    if is_lost and (await list_runs(database, RunFilter(q=q), 1, None, reader)).items:
        return RedirectResponse(link("/runs", q=q), 303)
    return render(
        request, "find", status=fault.status if fault else 200, q=q, found=found, fault=fault
    )


@router.api_route("/runs", methods=GET_OR_HEAD)
async def runs_page(
    request: Request, backend: Using, reader: Reader, cursor: str | None = None
) -> Response:
    database = backend.database.pool
    wanted = _wanted(request, is_ranked=bool(request.query_params.get("maxRank")))
    words = (wanted.q or "").strip()
    with suppress(NotFoundError, ConflictError):
        if run_id := (await pasted_in(database, words)).run_id:
            return RedirectResponse(f"/runs/{run_id}", 303)
    operations = []
    if words and not cursor:
        slugs = await operations_matching(database, words)
        found = await list_operations(database, slugs, _OPERATIONS_SUGGESTED + 1, None, "contested")
        operations = [operation for operation in found.items if operation.run_count]
    filters = wanted.model_dump(mode="json", exclude_none=True, exclude={"sort"})
    return render(
        request,
        "runs",
        **await _listed(database, wanted, cursor, reader),
        filters=filters,
        operations=operations[:_OPERATIONS_SUGGESTED],
        more_operations=bool(operations[_OPERATIONS_SUGGESTED:]),
        levels=EVIDENCE_LEVELS,
        atom=atom_url(type="run.published", **filters) if filters.keys() <= _FEED_FILTERS else None,
    )


@router.api_route("/authors", methods=GET_OR_HEAD)
@router.api_route("/authors/{name}", methods=GET_OR_HEAD)
async def author_page(
    request: Request,
    backend: Using,
    reader: Reader,
    name: str = "",
    first: bool = False,
    lost: bool = False,
    cursor: str | None = None,
) -> Response:
    database = backend.database.pool
    author = await get_author(database, name)
    places = await places_lost(database, author.name)
    if lost:
        start = decode_cursor(cursor, Int32) or 0
        some, end = places[start : start + DEFAULT_LIMIT], start + DEFAULT_LIMIT
        shown: dict[str, Any] = {
            "lost": some,
            "sizes": await case_sizes(database, [each.record for each in some]),
            "next_cursor": encode_cursor(end) if places[end:] else None,
        }
    else:
        order = _wanted(request, is_ranked=first).sort
        wanted = RunFilter(author=name, max_rank=1 if first else None, sort=order)
        shown = await _listed(database, wanted, cursor, reader)
    tab = "lost" if lost else "first" if first else "all"
    return render(request, "author", author=author, places_lost=len(places), tab=tab, **shown)


def _wanted(request: Request, *, is_ranked: bool) -> RunFilter:
    # A form sends its empty fields too.
    given = {name: value for name, value in request.query_params.items() if value}
    try:
        return RunFilter.model_validate({"sort": "rank" if is_ranked else "newest"} | given)
    except ValidationError as error:
        raise InvalidError("INVALID_REQUEST", explain(error)) from None


async def _listed(
    database: Executor, wanted: RunFilter, cursor: str | None, reader: ApiKey | None
) -> dict[str, Any]:
    page = await list_runs(database, wanted, DEFAULT_LIMIT, cursor, reader)
    return {
        "page": page,
        "sort": wanted.sort,
        "sizes": await case_sizes(database, page.items),
        "with_code": await with_code(database, page.items, reader),
    }
