"""Why a live page that the server did draw may still not be current."""

import asyncio

from fastapi import Request

from kernelfeed.infra import presence
from kernelfeed.infra.retries import is_outage
from kernelfeed_api.access import KEY_COOKIE, signed_in_key
from kernelfeed_api.backend import Backend
from kernelfeed_api.faults import stopped

# The services that a run passes on its way to the feed, and a rerun to its verdict.
FEED = ("normalizer", "ranker", "notifier")
RERUNS = ("scheduler", "normalizer", "ranker")
_PATIENCE = 2


async def page_warnings(request: Request, backend: Backend, *services: str) -> list[str]:
    found = []
    if KEY_COOKIE in request.cookies and not await signed_in_key(request, backend):
        found.append("Your key has been revoked, so this shows only what is public.")
    if not services:
        return found
    try:
        async with asyncio.timeout(_PATIENCE):
            copies = await presence.copies(backend.bus, services)
    except Exception as error:
        if not is_outage(error):
            raise
        return [*found, "Redis is not answering, so nothing moves."]
    return found + await stopped(backend.database.pool, copies, *services)
