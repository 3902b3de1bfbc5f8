"""`python -m benchmarks.baselines.bare_route URL PORT`: one row by key, through FastAPI."""

import sys
from contextlib import asynccontextmanager

import asyncpg
import uvicorn
from fastapi import FastAPI


async def keep_session(_):
    """As ours does, this pool skips the round trip that would reset a connection."""


@asynccontextmanager
async def connected(app):
    async with asyncpg.create_pool(sys.argv[1], min_size=4, max_size=4, reset=keep_session) as pool:
        app.state.pool = pool
        yield


app = FastAPI(lifespan=connected)


@app.get("/api/v1/runs/{run_id}")
async def get_run(run_id: str) -> dict:
    query = "SELECT id::text, digest, author, value FROM runs WHERE id = $1"
    return dict(await app.state.pool.fetchrow(query, run_id))


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[2]), log_level="error")
