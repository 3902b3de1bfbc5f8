"""Where things are, and the static files. Each of those is linked with its digest."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlencode

from fastapi import Request

from kernelfeed.catalog.gpus import hardware_slug
from kernelfeed.display.labels import short
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed_api.access import KEY_COOKIE
from kernelfeed_api.backend import API_PREFIX

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def link(path: str, /, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"{path}?{given}" if given else path


def same_page(request: Request, **changes: object) -> str:
    kept = {name: request.query_params.getlist(name) for name in request.query_params}
    return link(quote(request.scope["path"]), **{**kept, **changes})


def signed_in_url(request: Request, path: str) -> str:
    """For a page that needs a key: by way of signing in, unless the browser has one."""
    return path if KEY_COOKIE in request.cookies else link("/sign-in", then=path)


def group_url(key: str) -> str:
    return f"/groups/{key.removeprefix('sha256:')}"


def gpu_url(product: str) -> str:
    return f"/gpus/{hardware_slug(product) or 'unnamed'}"


def author_url(name: str) -> str:
    """Browsers and proxies rewrite dots and slashes in a path, so such names go in the query."""
    if name.strip(". ") and name.isprintable() and "/" not in name:
        return f"/authors/{quote(name, safe='')}"
    return f"/authors?{urlencode({'name': name})}"


def atom_url(**filters: object) -> str:
    return link(f"{API_PREFIX}/events.atom", **filters)


@dataclass(frozen=True)
class Asset:
    body: bytes
    media_type: str
    version: str


def _load(file: Path) -> Asset:
    body = file.read_bytes()
    return Asset(body, _MEDIA_TYPES[file.suffix], short(digest_bytes(body)))


ASSETS = {
    file.name: _load(file)
    for file in Path(__file__).with_name("static").iterdir()
    if file.suffix in _MEDIA_TYPES
}


def asset_url(name: str) -> str:
    return f"/static/{name}?v={ASSETS[name].version}"
