"""Looking for a mark in everything that a reader can get. Routes are found, never listed."""

import base64
import re
from itertools import chain, product

from fastapi.routing import iter_route_contexts

from kernelfeed.events.stream import EVENTS_STREAM
from kernelfeed_api.app import create_app
from kernelfeed_api.backend import Backend
from kernelfeed_api.settings import ApiSettings
from tests.support.commands import kernelfeed

# What to put for a route's parameter. One that is not listed gets all of these.
_NAMES = {
    "reference": "SELECT id FROM runs WHERE digest IN (SELECT run_digest FROM run_bundles)",
    "rerun_id": "SELECT id FROM reruns",
    "digest": "SELECT digest FROM artifacts UNION SELECT unnest(runs) FROM signed_results",
    "key": "SELECT key FROM groups",
    "slug": "SELECT slug FROM operations",
    "subscription_id": "SELECT id FROM subscriptions",
}


def holds(text, mark):
    """As it is, in base64, or cut up by a page's highlighting."""
    encoded = (base64.b64encode(pad + mark.encode())[4:-4] for pad in (b"", b".", b".."))
    forms = [mark, *(each.decode() for each in encoded)]
    return any(form in text for form in forms) or mark in re.sub(r"</?span[^>]*>", "", text)


async def every_path(system):
    """Each GET of the OpenAPI document and each page, with every name that the catalog holds."""
    document = (await system.http.get(f"{system.url}/openapi.json")).json()
    app = create_app(Backend(ApiSettings(), None, None))
    templates = {route.path for route in iter_route_contexts(app.routes) if "GET" in route.methods}
    for path, methods in document["paths"].items():
        given = methods.get("get", {}).get("parameters", [])
        needed = [each["name"] for each in given if each["in"] == "query" and each.get("required")]
        if "get" in methods:
            templates.add(path + "?" * bool(needed) + "&".join(f"{n}={{{n}}}" for n in needed))
    pool, paths = system.database.pool, set()
    names = {kind: [str(n) for (n,) in await pool.fetch(query)] for kind, query in _NAMES.items()}
    for path in templates:
        kind = re.search(r"\{(\w+)|$", path)[1]
        fitting = names.get(kind, chain(*names.values())) if kind else [""]
        paths |= {re.sub(r"\{[\w:]+\}", name, path) for name in fitting}
    runs = names["reference"]
    pairs = (f"/compare?run={run}&run={runs[0]}" for run in runs[1:])
    return sorted(paths | {root + pair for pair, root in product(pairs, ("", "/api/v1"))})


async def places_holding(system, marks, headers):
    """Each mark with where it was found. The key goes both as a header and as the pages' cookie."""
    if headers:
        headers = headers | {"Cookie": f"kernelfeed_key={headers['Authorization'].split()[1]}"}
    found, due, last = set(), await every_path(system), (await system.events())[-1]
    seen = set(due)
    while due:
        path = due.pop()
        text = await _text_of(system, path, headers, last["id"])
        found |= {(mark, path) for mark in marks if holds(text, mark)}
        # A page's links reach what takes a query, such as a diff.
        links = re.findall(r'href="(/(?:runs|reruns)/[^"#?]*\?[^"#]*)', text)
        due += (new := {link.replace("&amp;", "&") for link in links} - seen)
        seen |= new
    return found


async def _text_of(system, path, headers, last_event):
    is_stream = path.endswith("/events/stream")
    url, text = system.url + path + "?after=0" * is_stream, ""
    async with system.http.stream("GET", url, headers=headers) as response:
        assert response.status_code not in (429, 500), path
        async for piece in response.aiter_text():
            text += piece
            if is_stream and last_event in text:
                break
    return text


async def published(system, tmp_path):
    """All that leaves by another way than HTTP."""
    texts = {"redis": str(await system.bus.redis.xrange(EVENTS_STREAM))}
    for name in ("export.jsonl", "export.csv"):
        await kernelfeed("export", tmp_path / name)
        texts[name] = (tmp_path / name).read_text()
    return texts
