from typing import Any

import orjson

from kernelfeed.infra.database import Executor


async def manifests_by_digest(database: Executor, *digests: str) -> list[dict[str, Any]]:
    """In the order asked for. Each must be stored, as are all that a run or a group names."""
    rows = await database.fetch(
        "SELECT digest, body FROM manifests WHERE digest = ANY($1)", digests
    )
    bodies = {row["digest"]: row["body"] for row in rows}
    return [orjson.loads(bodies[digest]) for digest in digests]
