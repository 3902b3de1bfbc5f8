from fastapi import Request, Response

from kernelfeed.catalog.reads.operations import list_operations, operation_detail
from kernelfeed.catalog.reads.runs import manifests_by_digest
from kernelfeed.infra.cursors import DEFAULT_LIMIT, Int32, decode_cursor, encode_cursor
from kernelfeed_api.backend import Using
from kernelfeed_api.pages import workloads
from kernelfeed_api.pages.rendering import render
from kernelfeed_api.pages.visitors import READING, page_router

router = page_router()


@router.api_route("/operations", methods=READING)
async def operations_page(
    request: Request, backend: Using, q: str = "", cursor: str | None = None
) -> Response:
    page = await list_operations(backend.database.pool, q, DEFAULT_LIMIT, cursor)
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
        summaries={d: workloads.summary(s, signature) for d, s in zip(digests, specs, strict=True)},
        cases=workloads.distinct_cases(specs, signature),
        next_cursor=encode_cursor(end) if end < operation.group_count else None,
    )
