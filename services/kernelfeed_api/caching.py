from fastapi import Request, Response

from kernelfeed_api.backend import Backend

_YEAR = 31_536_000


def immutable(
    request: Request, backend: Backend, digest: str, body: bytes, media_type: str
) -> Response:
    """Content that is named by its digest, and so can be cached for good."""
    audience = "public" if backend.settings.public_reads else "private"
    headers = {
        "ETag": f'"{digest}"',
        "Cache-Control": f"{audience}, max-age={_YEAR}, immutable",
        "X-Content-Type-Options": "nosniff",
    }
    if headers["ETag"] in request.headers.get("If-None-Match", ""):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type=media_type)
