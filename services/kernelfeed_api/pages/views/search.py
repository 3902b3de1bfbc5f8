"""Lists of runs: all that match, and one author's."""

import re
from contextlib import suppress

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from pydantic import ValidationError

from kernelfeed.catalog.reads.groups import case_sizes
from kernelfeed.catalog.reads.operations import list_operations
from kernelfeed.catalog.reads.totals import get_author
from kernelfeed.catalog.references import find_run_id
from kernelfeed.catalog.search.lists import list_runs
from kernelfeed.catalog.search.selection import operations_matching
from kernelfeed.catalog.state import EVIDENCE_LEVELS
from kernelfeed.errors import ConflictError, InvalidError, NotFoundError, explain
from kernelfeed.infra.cursors import DEFAULT_LIMIT
from kernelfeed.models.runs import RunFilter
from kernelfeed_api.backend import Using
from kernelfeed_api.pages.links import atom_url
from kernelfeed_api.pages.rendering import render
from kernelfeed_api.pages.visitors import READING, page_router

router = page_router()
_OPERATIONS_SUGGESTED = 6
# Shorter hex, such as `4096` or `b200`, is more likely a word.
_REFERENCE = re.compile(r"(sha256:)?[0-9a-f-]{8,64}", re.IGNORECASE)
_FEED_FILTERS = {"source", "operation", "group", "gpu", "author", "evidence", "flag", "maxRank"}


@router.api_route("/runs", methods=READING)
async def runs_page(request: Request, backend: Using, cursor: str | None = None) -> Response:
    database = backend.database.pool
    try:
        # A form sends its empty fields too.
        wanted = RunFilter.model_validate({n: v for n, v in request.query_params.items() if v})
    except ValidationError as error:
        raise InvalidError("INVALID_REQUEST", explain(error)) from None
    words = (wanted.q or "").strip()
    if _REFERENCE.fullmatch(words):
        with suppress(NotFoundError, ConflictError):
            return RedirectResponse(f"/runs/{await find_run_id(database, words)}", 303)
    operations = None
    if words and not cursor:
        operations = await list_operations(
            database, await operations_matching(database, words), _OPERATIONS_SUGGESTED, None
        )
    page = await list_runs(database, wanted, DEFAULT_LIMIT, cursor)
    filters = wanted.model_dump(mode="json", exclude_defaults=True)
    return render(
        request,
        "runs",
        page=page,
        sizes=await case_sizes(database, page.items),
        filters=filters,
        operations=operations,
        levels=EVIDENCE_LEVELS,
        atom=atom_url(type="run.published", **filters) if filters.keys() <= _FEED_FILTERS else None,
    )


@router.api_route("/authors", methods=READING)
@router.api_route("/authors/{name}", methods=READING)
async def author_page(
    request: Request, backend: Using, name: str = "", first: bool = False, cursor: str | None = None
) -> Response:
    database = backend.database.pool
    author = await get_author(database, name)
    wanted = RunFilter(author=name, max_rank=1 if first else None)
    page = await list_runs(database, wanted, DEFAULT_LIMIT, cursor)
    sizes = await case_sizes(database, page.items)
    return render(request, "author", author=author, page=page, sizes=sizes, first=first)
