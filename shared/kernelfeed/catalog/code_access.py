"""Who may read code, and what it printed. A digest is no password: it is in every public record.

An artifact is for admins alone until it is given a reader, which is a key or everyone.
"""

from collections.abc import Collection, Iterable
from uuid import UUID

from kernelfeed.catalog import bundle_files
from kernelfeed.catalog.artifacts import get_artifact
from kernelfeed.catalog.evidence import refresh_evidence
from kernelfeed.errors import NotFoundError
from kernelfeed.infra.database import Connection, Executor, load_queries
from kernelfeed.models.keys import ApiKey
from kernelfeed.text import clip

SQL = load_queries(__file__)
EVERYONE = "everyone"


def is_admin(key: ApiKey | None) -> bool:
    return key is not None and key.allows("admin")


async def readable(
    database: Executor, digests: Iterable[str | None], key: ApiKey | None
) -> set[str]:
    """Those of `digests` that the holder of `key` may read. Without one, the public ones."""
    wanted = {digest for digest in digests if digest}
    if not wanted or is_admin(key):
        return wanted
    readers = [EVERYONE, str(key.id)] if key else [EVERYONE]
    return {row["digest"] for row in await database.fetch(SQL["readable"], list(wanted), readers)}


async def read_artifact(database: Executor, digest: str, key: ApiKey | None) -> tuple[str, bytes]:
    """Its media type and bytes. One that is private is as good as missing."""
    if await readable(database, [digest], key) and (found := await get_artifact(database, digest)):
        return found
    raise not_readable(digest)


def not_readable(digest: str) -> NotFoundError:
    return NotFoundError(
        "ARTIFACT_NOT_FOUND",
        f"There is no artifact {clip(digest, 80)} that you may read. Code and logs that were not "
        "shared need the key that sent them, or an admin's.",
    )


async def grant(database: Executor, digests: Collection[str], reader: str) -> None:
    """`reader` is a key's id, or `EVERYONE`."""
    if digests:
        await database.execute(SQL["grant"], sorted(digests), reader)


async def inherit(database: Executor, digests: Collection[str], bundle: str) -> None:
    """Let whoever may read a bundle read what came of it."""
    if digests:
        await database.execute(SQL["inherit"], sorted(digests), bundle)


async def publish(transaction: Connection, digests: Collection[str]) -> None:
    """Let everyone read them, which may make the runs of a bundle among them `reproducible`."""
    files = await bundle_files.named_by(transaction, digests)
    await grant(transaction, [*digests, *files], EVERYONE)
    if runs := await transaction.fetch(SQL["runs_of_bundles"], list(digests)):
        await refresh_evidence(transaction, [row["run_digest"] for row in runs])


async def runs_to_share(database: Executor, ids: Collection[UUID], source: str | None) -> list[str]:
    """The digests of these runs, and of all of a source's."""
    found = await database.fetch(SQL["runs_to_share"], list(ids), source)
    if not found:
        raise NotFoundError("RUN_NOT_FOUND", f"No run has the source {clip(source or '', 80)!r}.")
    return [row["digest"] for row in found]


async def share_runs(transaction: Connection, run_digests: Collection[str]) -> None:
    """Publish their code, their logs and raw records, and the logs of reruns of that code."""
    await publish(transaction, await _code_of(transaction, run_digests))
    await transaction.execute(SQL["share_contexts"], list(run_digests))


async def share_own(transaction: Connection, run_digest: str, key: ApiKey | None) -> None:
    """As much of that as this key may read. A run's code may be public while its log is not."""
    if is_admin(key):
        return await share_runs(transaction, [run_digest])
    own = await readable(transaction, await _code_of(transaction, [run_digest]), key)
    await publish(transaction, own)


async def _code_of(database: Executor, run_digests: Collection[str]) -> list[str]:
    return [row["digest"] for row in await database.fetch(SQL["code_of_runs"], list(run_digests))]
