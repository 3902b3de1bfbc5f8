"""The tools that read the catalog. Their docstrings are what the agent is told."""

from typing import Annotated, Literal

from pydantic import Field

from kernelfeed import AsyncClient
from kernelfeed.display import finding
from kernelfeed.display.labels import case_of, percent, precise, short, statistic_of
from kernelfeed.errors import NotFoundError
from kernelfeed.models.base import Page
from kernelfeed.models.runs import Run
from kernelfeed.problems.bundle import Bundle
from kernelfeed.text import clip
from kernelfeed_cli.mcp_server import answers
from kernelfeed_cli.mcp_server.answers import Answer, given

RunReference = Annotated[str, Field(description="A run's id, digest prefix or link.")]
Limit = Annotated[int, Field(ge=1, le=50)]
# In characters, of one answer.
MAX_CODE = 24_000
_CASES, _CHOICES = 20, 25
_REFERENCE = "(reference)"


async def find(
    question: Annotated[str, Field(description="Such as `fp8 gemm on MI300X m=1024 with code`.")],
    limit: Annotated[Limit, Field(description="Groups to answer for.")] = 5,
) -> Answer:
    """Which kernel should I use? Name an operation, and any of a GPU, a dtype, sizes (`m=128`,
    `[64,4096]`), a model, a language, `verified`, `with code` or `license:permissive`.

    Gives each fitting group's fastest run, its fastest verified one and its fastest with code. A
    `match` that is not `exact` says what `differs`; no time is estimated. If it gives `choices`
    instead, ask again with the `question` of one.
    """
    async with AsyncClient() as client:
        found = await client.find(question, limit=limit)
    return answers.of_found(found, finding.CHOICES_BESIDE_AN_ANSWER if found.answers else _CHOICES)


async def get_run(
    run: RunReference,
    file: Annotated[str | None, Field(description="Only this file, as `unread` names it.")] = None,
    offset: Annotated[int, Field(ge=0, description="The character of `file` to start at.")] = 0,
) -> Answer:
    """A run with its standing, evidence, licence and credit and, if this catalog holds them, its
    source files and its problem's reference. `unread` gives where a long file goes on.
    """
    async with AsyncClient() as client:
        detail = await client.run(run)
        found = await client.find(detail.digest)
        (about,) = found.answers
        bundle = await client.bundle(detail.digest) if about.code.access == "here" else None
    if bundle and file:
        return _files(bundle, file, offset)
    return given(
        **answers.of_run(detail),
        **answers.place_of(detail),
        case=about.case,
        statistic=statistic_of(detail),
        implementation=clip(detail.implementation),
        reason=detail.retraction_reason or detail.held_reason,
        reruns=[each.verdict for each in detail.reruns if each.verdict and not each.withdrawn],
        page=f"{client.url}/runs/{short(detail.digest)}",
        code=answers.of_code(about.code),
        credits=list(map(finding.credited, found.credits)),
        **(_problem(bundle) | _files(bundle, None, 0) if bundle else {}),
    )


def _problem(bundle: Bundle) -> Answer:
    spec, definition = bundle.solution.build_spec, bundle.definition
    tensors = {
        side: {name: f"{t.dtype}{t.shape or ''}".replace("'", "") for name, t in declared.items()}
        for side, declared in (("inputs", definition.inputs), ("outputs", definition.outputs))
    }
    return given(
        notice=bundle.notice,
        format=bundle.format,
        **tensors,
        cases=[workload.name for workload in bundle.workloads[:_CASES]],
        entryPoint=spec.entry_point,
        outputsAreArguments=spec.destination_passing_style,
    )


def _files(bundle: Bundle, only: str | None, offset: int) -> Answer:
    texts = {source.path: source.content for source in bundle.solution.sources}
    texts.setdefault(_REFERENCE, bundle.definition.reference or "")
    if only and only not in texts:
        names = clip(", ".join(texts), 600)
        raise NotFoundError("FILE_NOT_FOUND", f"It has no such file. It has: {names}.")
    shown, unread, room = {}, {}, MAX_CODE
    for path in [only] if only else texts:
        part = texts[path][offset : offset + room]
        if part or not texts[path]:
            shown[path] = part
        if offset + len(part) < len(texts[path]):
            unread[path] = offset + len(part)
        room -= len(part)
    return given(files=shown, unread=unread)


async def compare(runs: Annotated[list[str], Field(min_length=2, max_length=10)]) -> Answer:
    """Runs side by side: the winner, and every case on which all of their kernels were measured.
    Across groups it names no winner, and gives the fields that differ.
    """
    async with AsyncClient() as client:
        comparison = await client.compare(*runs)
    cases = {
        each.case: [precise(run, each.runs) if run.rank else "not ranked" for run in each.runs]
        for each in comparison.cases
    }
    return given(
        summary=comparison.summary,
        comparable=comparison.comparable,
        runs=[answers.of_run(run, comparison.runs) for run in comparison.runs],
        differences={f"{d.condition}: {d.field}": d.values for d in comparison.differences},
        cases=cases if len(cases) > 1 else None,
    )


async def standings(
    group: Annotated[str, Field(description="A `group` from another answer.")],
    show: Literal["best_by_author", "all", "records"] = "best_by_author",
    limit: Limit = 10,
) -> Answer:
    """One group's ranking, best first; or its `records` over time, latest first."""
    async with AsyncClient() as client:
        page = await client.group(
            group, best="author" if show == "best_by_author" else None, limit=limit
        )
        rows = [answers.of_run(run, page.items) for run in page.items]
        if show == "records":
            records = [record async for record in client.history(group)][::-1][:limit]
            rows = [
                answers.of_run(each.run)
                | given(improvement=each.improvement and percent(each.improvement))
                for each in records
            ]
    shared = page.group
    return given(
        operation=shared.operation,
        case=case_of(shared.workload) or shared.workload,
        gpu=shared.gpu,
        metric=shared.metric,
        rankedRuns=shared.size,
        runs=rows,
    )


async def recent_records(
    words: Annotated[str, Field(description="As for find. Default: the whole catalog.")] = "",
    limit: Limit = 10,
) -> Answer:
    """The first places that were set most recently, and still stand."""
    async with AsyncClient() as client:
        query = {"q": words or None, "maxRank": 1, "sort": "newest", "limit": limit}
        page = await client.get(Page[Run], "/runs", **query)
    return {"records": [answers.place_of(run) | answers.of_run(run) for run in page.items]}


TOOLS = (find, get_run, compare, standings, recent_records)
