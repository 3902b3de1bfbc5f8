"""Bundles, samples and logs, named by the digest of their bytes."""

from collections.abc import Iterable, Mapping, Sequence

from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.manifests.digests import digest_bytes

SQL = load_queries(__file__)


async def put_artifacts(database: Executor, artifacts: Iterable[tuple[str, bytes]]) -> None:
    """Each is a media type and its bytes."""
    if rows := sorted((digest_bytes(body), media_type, body) for media_type, body in artifacts):
        await database.execute(SQL["put_artifacts"], *zip(*rows, strict=True))


async def get_artifact(database: Executor, digest: str) -> tuple[str, bytes] | None:
    row = await database.fetchrow(SQL["artifact"], digest)
    return (row["media_type"], row["body"]) if row else None


async def link_bundles(
    database: Executor, bundles: Mapping[str, str], import_id: int | None = None
) -> None:
    """From a run's digest to that of the bundle that reruns it. The first link stands."""
    if bundles:
        columns = zip(*sorted(bundles.items()), strict=True)
        await database.execute(SQL["link_bundles"], *columns, import_id)


async def bundle_digest_of(database: Executor, run_digest: str) -> str | None:
    digest: str | None = await database.fetchval(SQL["bundle_digest_of"], run_digest)
    return digest


async def artifact_sizes(database: Executor, digests: Sequence[str]) -> dict[str, int]:
    """Bytes, for those that are stored here."""
    rows = await database.fetch(SQL["artifact_sizes"], digests) if digests else []
    return {row["digest"]: row["size"] for row in rows}


async def artifact_tail(database: Executor, digest: str, limit: int) -> tuple[str, bool]:
    """Its last `limit` bytes as text, and whether that is all of it."""
    row = await database.fetchrow(SQL["artifact_tail"], digest, limit)
    return (row["tail"].decode(errors="replace"), row["whole"]) if row else ("", True)


async def artifact_head(database: Executor, digest: str) -> tuple[str, int] | None:
    """Its media type and size."""
    row = await database.fetchrow(SQL["artifact_head"], digest)
    return (row["media_type"], row["size"]) if row else None


async def artifact_chunk(database: Executor, digest: str, start: int, size: int) -> bytes:
    """Empty if the artifact has been erased."""
    return await database.fetchval(SQL["artifact_chunk"], digest, start, size) or b""
