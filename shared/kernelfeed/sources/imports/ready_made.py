"""Raw records for manifests that come ready-made. Judging them is left to the normalizer."""

from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from kernelfeed.sources.imports.importer import Heading, Outgoing, outgoing
from kernelfeed.sources.imports.records import MANIFEST_FORMAT
from kernelfeed.sources.imports.staging import Spilled
from kernelfeed.sources.sol_execbench import responses


def group_context(operation: bytes, workload: bytes, protocol: bytes, environment: bytes) -> str:
    """A `GroupManifests`, from manifests that are JSON already."""
    template = b'{"operation":%b,"workload":%b,"protocol":%b,"environment":%b}'
    return (template % (operation, workload, protocol, environment)).decode()


def run_entry(
    run: dict[str, Any], implementation: bytes, source: str, author: str | None, **more: Any
) -> bytes:
    """A `RunEntry`."""
    external_id = dig(run, "spec", "sourceNative", "externalId")
    if source == responses.SOURCE and isinstance(external_id, str) and external_id.isdecimal():
        external_id = f"submission/{external_id}"
    entry = {
        "run": run,
        "implementation": orjson.Fragment(implementation),
        "source": source,
        "externalId": external_id,
        "author": author or "unknown",
    }
    return orjson.dumps(entry | more)


def loose_manifests(rows: Iterable[Spilled], source: str) -> Iterator[Outgoing]:
    for row in rows:
        heading = Heading(row.place.file, source, MANIFEST_FORMAT, counted=False)
        yield outgoing(heading, row.place.line, row.body)


def author_in(manifest: Any) -> str | None:
    authors = dig(manifest, "metadata", "authors")
    first = authors[0] if isinstance(authors, list) and authors else None
    name = dig(first, "name") or dig(first, "github")
    return name if isinstance(name, str) else None


def dig(value: Any, *path: str) -> Any:
    """None where JSON that has not been validated yet lacks that path."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value
