"""The stylesheet, script and icon. Each link carries a digest, so they can be cached for good."""

from dataclasses import dataclass
from pathlib import Path

from kernelfeed.display.labels import short
from kernelfeed.manifests.digests import digest_bytes

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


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
