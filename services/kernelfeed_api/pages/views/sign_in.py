import re
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse

from kernelfeed.infra.api_keys import authenticate
from kernelfeed_api.access import KEY_COOKIE, signed_in_key
from kernelfeed_api.backend import Using
from kernelfeed_api.pages.rendering import render
from kernelfeed_api.pages.visitors import GET_OR_HEAD, posted_form

router = APIRouter()
# Browsers take `//host` and `/\host` for other sites, and drop tabs before they look.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


@router.api_route("/sign-in", methods=GET_OR_HEAD)
async def sign_in_page(request: Request, backend: Using, then: str = "/") -> Response:
    key = await signed_in_key(request, backend)
    return render(request, "sign_in", then=then, key=key, faults={}, typed=None)


@router.post("/sign-in")
async def sign_in(
    request: Request, backend: Using, form: Annotated[dict[str, str], Depends(posted_form)]
) -> Response:
    secret, then = form.get("key", "").strip(), form.get("then", "/")
    typed = request.state.typed if "resend" in form else None
    if await authenticate(backend.database.pool, secret) is None:
        faults = {"key": "The key is unknown, or has been revoked."}
        return render(
            request, "sign_in", status=403, then=then, key=None, faults=faults, typed=typed
        )
    # After a 307, the browser posts the same fields there.
    response = RedirectResponse(
        then if _OWN_PATH.fullmatch(then) else "/", 303 if typed is None else 307
    )
    secure = request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(KEY_COOKIE, secret, secure=secure, httponly=True, samesite="lax")
    return response


@router.post("/sign-out", dependencies=[Depends(posted_form)])
async def sign_out() -> Response:
    response = RedirectResponse("/", 303)
    response.delete_cookie(KEY_COOKIE)
    return response
