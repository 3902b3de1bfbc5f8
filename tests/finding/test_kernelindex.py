"""Questions over KernelIndex's catalog."""

import asyncio

from kernelfeed import AsyncClient
from kernelfeed.catalog.reads.directory import directory_of
from tests.support.commands import kernelfeed
from tests.support.finding import (
    A_FAMILY,
    A_MODEL,
    FOR_THE_MODEL,
    ON_A_GB200,
    QUESTIONS,
    agent_of,
    answers_in,
)

AS_PEOPLE_TYPE = {
    "30301472": [
        "What's the fastest Triangle Multiplicative Update on an A100?",
        "a100, trimul",
        "top 3 trimul kernels on A100",
        "the 5 fastest for trimul on an A100, but not in Triton",
        "trimul A100 without triton",
        "trimull a100",
        "trimul: A-100 please",
        "alphafold kernel for ampere",
        "trimul by TTT on A100",
        "Ｔｒｉｍｕｌ\u3000Ａ１００",  # noqa: RUF001
        "op:trimul gpu:a100 with code",
        "trimul on A100 for my protein project",
        "https://kernels.example/runs/30301472b2?from=chat#code",
        "30301472",
        "https://kernels.example/operations/gpumode-trimul on A100",
    ],
    "40ca765e": [
        "fp8 gemm mi300x M=1024, N=1536, K=7168",
        "FP8 matmul 1024x1536x7168 on MI300",
        "fp8 gemm by KernelBot user 44 for m=1024 n=1536 k=7168",
        "gmem float8 amd m 1024 n 1536 k 7168",
        "AMD FP8 blockwise GEMM m1024 n1536 k7168",
        "amd-fp8-mm [1024, 7168] (1536, 7168)",
    ],
    "4a79dec7": [
        "gemm m=128 n=k=4096",
        "half-precision matrix multiplication, 128 × 4096 × 4096, B200",
        "fp16 gemm 128 4096 4096",
        "gemm_n4096_k4096 M:128 cuda 12.8 apache licensed",
        "pytorch matmul m=128 n=4k k=4k",
    ],
    "11ff02dc": [
        "rms norm, hidden size 4096, batch size 64",
        "h4096 rmsnrom bs64 bfloat16",
        "RMSNorm [64,4096] on Blackwell",
        "root mean square normalization hidden_size = 4096 batch size = 64",
        "rmsnorm_h4096 64",
    ],
}


async def check_the_fifteen(ask):
    found = dict(zip(QUESTIONS, await asyncio.gather(*map(ask, QUESTIONS)), strict=True))
    assert {question: answers_in(each) for question, each in found.items()} == QUESTIONS
    assert [each["choices"] for each in found.values() if each["choices"]] == []

    def first(question):
        return found[question]["answers"][0]

    best = first("trimul A100")["run"]
    assert (best["author"], best["groupSize"]) == ("TTT", 67)
    assert round(best["primary"]["value"] * 1e6, 2) == 2198.19
    fleets = found["nvfp4_group_gemm B200"]["answers"]
    assert [each["conditions"] for each in fleets] == [
        {"form factor": "runner:B200"},
        {"form factor": "runner:NVIDIA"},
    ]
    code = first("gemm_n4096_k4096 m=128 license:permissive")["code"]
    assert (code["licence"], code["reasons"]) == ("Apache-2.0", ["NO_INSTALL_RECIPE"])
    assert "Nothing was measured above" in found["rmsnorm_h4096 batch_size=20000"]["summary"]
    assert first("rmsnorm_h4096 batch_size=64 fp16")["differs"] == [
        {"field": "dtype", "requested": "fp16", "observed": "bf16"}
    ]
    assert first("trimul H100 seqlen=256")["differs"][0]["observed"] == "2 of the suite's 7 cases"
    assert first("025_rmsnorm_h4096 source:true")["code"]["access"] == "none"

    elsewhere = (await ask(ON_A_GB200))["answers"]
    assert [(each["match"], each["differs"]) for each in elsewhere] == 20 * [
        ("compatible", [{"field": "gpu", "requested": "B200", "observed": "NVIDIA GB200"}])
    ]
    family, model = await ask(A_FAMILY), await ask(A_MODEL)
    assert family["answers"] == model["answers"] == []
    slugs = [choice["operation"] for choice in family["choices"]]
    # Three more spell it `rms_norm`.
    assert (len(slugs), sum("rmsnorm" in slug for slug in slugs)) == (23, 20)
    assert {choice["operation"] for choice in model["choices"]} == FOR_THE_MODEL


async def test_the_fifteen_questions_by_api_client_and_command(kernelindex):
    await check_the_fifteen(lambda question: kernelindex.get("/find", q=question))

    async with AsyncClient() as client:

        async def by_client(question):
            return (await client.find(question)).as_json()

        await check_the_fifteen(by_client)

    async def by_command(question):
        return (await kernelfeed("find", *question.split(), "--json")).json()

    await check_the_fifteen(by_command)
    shown = (await kernelfeed("find", "amd-fp8-mm m=1024 n=2048 k=7168")).out
    for words in ("Read as: op gpumode-amd-fp8-mm", "nearest: n is 1536, not 2048", "78.998 µs"):
        assert words in shown
    assert "Did you mean gpu?" in (await kernelfeed("find", "trimul", "gpuu:A100", expect=2)).err


async def test_the_fifteen_questions_by_mcp(kernelindex):
    async with agent_of() as agent:

        async def ask(question):
            found = await agent.call("find", question=question, limit=20)
            answers = [
                (each["match"], each["run"][:8], *(d["field"] for d in each.get("differs", ())))
                for each in found.get("answers", ())
            ]
            return answers, {choice["operation"] for choice in found.get("choices", ())}

        for question, answers in QUESTIONS.items():
            assert await ask(question) == (answers, set()), question
        elsewhere, _ = await ask(ON_A_GB200)
        assert [(match, field) for match, _, field in elsewhere] == 20 * [("compatible", "gpu")]
        assert await ask(A_MODEL) == ([], FOR_THE_MODEL)
        answers, choices = await ask(A_FAMILY)
        assert (answers, len(choices)) == ([], 23)


async def test_questions_as_people_type_them(kernelindex):
    for digest, questions in AS_PEOPLE_TYPE.items():
        for question in questions:
            found = await kernelindex.get("/find", q=question)
            assert answers_in(found)[:1] == [("exact", digest)], (question, found["understood"])

    understood = (await kernelindex.get("/find", q="trimull for my protein A100"))["understood"]
    assert (understood["corrected"], understood["ignored"]) == ({"trimull": "trimul"}, ["protein"])
    for question, field in {
        "trimul backward A100": "operation",
        "trimul on an A100-SXM4-80GB": "gpu",
        "verified trimul A100": "trust",
        "triton trimul A100": "language",
        "trimul A100 deployable": "deployable",
    }.items():
        found = await kernelindex.get("/find", q=question)
        assert answers_in(found) == [("compatible", "30301472", field)], question
    for question in (
        *("cholesky H100", "zzzz B200", "conv3d", "top-k sampling", "the fastest"),
        *("all to all MI300X", "cross entropy loss"),
    ):
        found = await kernelindex.get("/find", q=question)
        assert (found["answers"], found["choices"]) == ([], []), question


async def test_every_operation_is_found_by_its_names_and_no_choice_leads_nowhere(kernelindex):
    names = (await directory_of(kernelindex.database.pool)).names
    assert len({name.casefold() for name in names.values()}) == len(names) == 449
    for operation in await kernelindex.items("/operations"):
        slug = operation["slug"]
        if operation["largestGroup"]:
            found = await kernelindex.get("/find", q=names[slug], limit=1)
            exact = [each["operation"] for each in found["choices"] if not each["differs"]]
            # These are called what whole families are.
            if slug in ("069-rms-norm", "011-rotary-position-embedding"):
                assert slug in exact
            else:
                assert found["understood"]["operation"] == slug, names[slug]
                assert found["answers"][0]["match"] == "exact", names[slug]

    for question in ("rms norm bf16", "rmsnorm with code", "fp4 gemm b200 m=128", "moe H100"):
        choices = (await kernelindex.get("/find", q=question))["choices"]
        assert choices
        for choice in choices[:25]:
            found = await kernelindex.get("/find", q=choice["question"], limit=1)
            assert found["understood"]["operation"] == choice["operation"]
            assert (found["answers"][0]["match"] == "exact") == (not choice["differs"])


async def test_lists_understand_the_same_words(kernelindex):
    async def operations(q):
        return {run["operation"] for run in await kernelindex.runs(q=q, maxRank=1)}

    for q in ("fp8 gemm mi300x", "AMD FP8 blockwise GEMM", "float8 matmull on MI300X"):
        assert await operations(q) == {"gpumode-amd-fp8-mm"}, q
        assert [o["slug"] for o in await kernelindex.items("/operations", q=q)] == [
            "gpumode-amd-fp8-mm"
        ]
    assert len(await operations("RMSNorm on B200")) == 23
    assert await operations(A_MODEL) == FOR_THE_MODEL
    assert {run["gpu"] for run in await kernelindex.runs(q="gqa b200")} == {"NVIDIA B200"}
    assert len(await kernelindex.runs(q="amd-fp8-mm m=1024 n=1536 k=7168")) == 98
    assert await operations("rmsnorm h4096 with code") == {
        "rmsnorm-h4096",
        "fused-add-rmsnorm-h4096",
    }
    assert await operations("trimul zzzz") == set()
    (pasted,) = await kernelindex.runs(q="https://kernels.example/runs/9cf086461e")
    assert pasted["digest"].startswith("sha256:9cf086461e")
