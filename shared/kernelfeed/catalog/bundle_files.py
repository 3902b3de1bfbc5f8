"""Bundles' stored inputs. Each file is one artifact, however many bundles name it."""

from collections.abc import Collection

from kernelfeed.catalog import artifacts
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.problems.bundle import BUNDLE_MEDIA_TYPE, Bundle

SQL = load_queries(__file__)
MEDIA_TYPE = "application/vnd.kernelfeed.safetensors"


async def put_files(database: Executor, bundle: Bundle) -> None:
    # One at a time, since a query holds several copies of what it sends.
    for digest in bundle.file_digests:
        await artifacts.put_artifacts(database, [(MEDIA_TYPE, bundle.files[digest])])


async def get_files(database: Executor, digests: Collection[str]) -> dict[str, bytes]:
    found = {digest: await artifacts.get_artifact(database, digest) for digest in digests}
    return {digest: each[1] for digest, each in found.items() if each and each[0] == MEDIA_TYPE}


async def named_by(database: Executor, digests: Collection[str]) -> list[str]:
    """The files of those of these artifacts that are bundles."""
    rows = await database.fetch(SQL["bundles_with_files"], list(digests), BUNDLE_MEDIA_TYPE)
    bundles = (Bundle.model_validate_json(row["body"]) for row in rows)
    return sorted({digest for bundle in bundles for digest in bundle.file_digests})
