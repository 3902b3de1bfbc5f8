"""Catalogs to ask questions of, and the answers that KernelIndex's must give."""

import pytest

from tests.support.imports import imported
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
