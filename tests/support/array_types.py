"""Sparing each test's new connections the look-up of Postgres's own array types."""

import asyncpg
import pytest

# Below this, an id means the same type in every database.
_FIRST_ASSIGNED_ID = 10_000


@pytest.fixture(scope="session", autouse=True)
def _built_in_types_are_looked_up_once():
    """asyncpg asks again on each connection, which was half of what a small test cost Postgres."""
    look_up, known = asyncpg.Connection._introspect_types, {}

    async def remembering(connection, ids, seconds):
        key = frozenset(ids)
        if key not in known or max(key) >= _FIRST_ASSIGNED_ID:
            known[key] = await look_up(connection, ids, seconds)
        return known[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(asyncpg.Connection, "_introspect_types", remembering)
        yield
