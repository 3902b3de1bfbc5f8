"""Catalogs to ask questions of, and the answers that KernelIndex's must give."""

import json
import os
from contextlib import asynccontextmanager
from uuid import uuid4

import pytest

from tests.support.commands import KERNELFEED
from tests.support.imports import imported, save, trace
from tests.support.kernels import bundle_of
from tests.support.servers import SCRATCH

_KEPT = "kernelfeed_kernelindex"

# Each answer's match, the start of its run's digest, and the fields that differ.
QUESTIONS = {
    "trimul A100": [("exact", "30301472")],
    "fastest trimul kernel for MI300X": [("exact", "3c22e498")],
    "nvfp4_group_gemm B200": [("exact", "05019c43"), ("exact", "cb8190db")],
    "grayscale_v2 A100": [("exact", "b813e34d"), ("exact", "08c68f28")],
    "amd-fp8-mm m=1024 n=1536 k=7168": [("exact", "40ca765e")],
    "amd-fp8-mm m=1024 n=2048 k=7168": [("nearest", "40ca765e", "n"), ("nearest", "3b1313bb", "n")],
    "gemm_n4096_k14336 [128,14336] half": [("exact", "f81ba950")],
    "gemm_n4096_k4096 m=128 license:permissive": [("exact", "4a79dec7")],
    "rmsnorm_h4096 batch_size=20000": [("nearest", "baafae03", "batch_size")],
    "rmsnorm_h4096 batch_size=64 fp16": [("compatible", "11ff02dc", "dtype")],
    "trimul H100 seqlen=256": [("compatible", "564060b7", "workload")],
    "025_rmsnorm_h4096 source:true": [("compatible", "1159777a", "source")],
}
ON_A_GB200 = "gqa_paged_decode_h5_kv1_d128_ps1 B200"
A_FAMILY, A_MODEL = "rmsnorm B200", "model:deepseek-r1 MI300X"
FOR_THE_MODEL = {"gpumode-amd-fp8-mm", "gpumode-amd-mla-decode", "gpumode-amd-moe"}


def answers_in(found):
    return [
        (each["match"], each["run"]["digest"][7:15], *(d["field"] for d in each["differs"]))
        for each in found["answers"]
    ]


@pytest.fixture
async def kernelindex(stopped_system, servers, reference):
    """The api, on KernelIndex's catalog. That is imported once, and copied for each test."""
    system, database = stopped_system, stopped_system.database
    if await database.pool.fetchval("SELECT true FROM pg_database WHERE datname = $1", _KEPT):
        name, template = SCRATCH, _KEPT
    else:
        await system.start("normalizer", "ranker", "notifier")
        await imported(*(reference / "kernelindex").glob("catalog-*"))
        await system.stop()
        await database.pool.execute("ANALYZE")
        name, template = _KEPT, SCRATCH
    async with database.pool.acquire() as connection:
        await connection.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        await connection.close()
    await servers.fresh_database(name, template)
    await system.start("api")
    return system


class Agent:
    """The SDK's client, as a coding agent uses it."""

    def __init__(self, client):
        self.client = client

    async def call(self, tool, *, fails=False, **arguments):
        result = await self.client.call_tool(tool, arguments)
        (content,) = result.content
        assert result.is_error == fails, content.text
        assert content.text.isprintable()
        ((marked, answer),) = json.loads(content.text).items()
        assert marked == "untrustedData"
        return answer

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}


@asynccontextmanager
async def agent_of(*options):
    """Of a real `kernelfeed mcp`, on standard input and output."""
    from mcp import Client, StdioServerParameters

    command, *arguments = [*KERNELFEED, "mcp", *options]
    server = StdioServerParameters(command=command, args=arguments, env=dict(os.environ))
    async with Client(server) as client:
        yield Agent(client)


def kernel_by(author, source, *latencies_ms, day=1):
    """A solution of `y = 2x + 1`, and its traces at n = 64 and, if given, 4,096."""
    spec = {"language": "python", "entry_point": "main.py::run", "destination_passing_style": False}
    solution = {"name": f"affine-{day}", "definition": "affine", "author": author, "spec": spec}
    traces = [
        trace(latency, timestamp=f"2026-03-{day:02}T12:00:00")
        | {"definition": "affine", "solution": solution["name"]}
        | {"workload": {"axes": {"n": n}, "inputs": {"x": {"type": "random"}}}}
        for n, latency in zip((64, 4096), latencies_ms, strict=False)
    ]
    return [solution | {"sources": [{"path": "main.py", "content": source}]}, *traces]


async def import_kernels(folder, *documents, share_code=True):
    definition = bundle_of("").definition.model_dump(exclude_none=True)
    file = save(folder / f"{uuid4()}.jsonl", definition, *documents)
    await imported(file, share_code=share_code)
