"""The tools that run code, here or on a worker. Their docstrings are what the agent is told."""

import asyncio
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from kernelfeed import AsyncClient
from kernelfeed.benchmarking.running import measure, open_harness
from kernelfeed.benchmarking.selection import Request, Selection, of_bundles, select
from kernelfeed.display import bench as display
from kernelfeed.errors import UsageError
from kernelfeed.models.checking import REPLAY_PATTERN
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.plain_files import UNKNOWN_AUTHOR
from kernelfeed.problems.solution import SourceFile
from kernelfeed.text import clip
from kernelfeed_cli.mcp_server import answers
from kernelfeed_cli.mcp_server.answers import Answer, given
from kernelfeed_cli.mcp_server.catalog_tools import RunReference

Files = Annotated[
    dict[str, str] | None,
    Field(description="By path, whole source files that replace the run's, or are added to them."),
]
_OUTPUT = 4000
# Two at once would disturb each other's times.
_measuring = asyncio.Lock()


async def bench(
    run: Annotated[str | None, Field(description="A run whose code this catalog holds.")] = None,
    files: Files = None,
    problem: Annotated[str | None, Field(description="Or a problem's local folder.")] = None,
    solution: Annotated[str | None, Field(description="With `problem`: a file or a name.")] = None,
    baseline: Annotated[str | None, Field(description="With `problem`: another one.")] = None,
    case: Annotated[str | None, Field(description="Only this case, such as `rows=32`.")] = None,
    check_only: Annotated[bool, Field(description="Time nothing, which is quicker.")] = False,
    replay: Annotated[
        str | None, Field(pattern=REPLAY_PATTERN, description="A counterexample's, to retry it.")
    ] = None,
) -> Answer:
    """Check and time a kernel on this machine, in a sandbox. Nothing is published.

    Give `run` and `files` to time your changes against the original, or `problem` for local files.
    A wrong kernel gets a counterexample. A `timeOverBaseline` below 1 is faster, unless
    `difference` is `none`. Times hold for this machine only.
    """
    if bool(run) == bool(problem) or (files and problem) or (run and (solution or baseline)):
        raise UsageError("BAD_BENCH", "Give `run` and `files`, or `problem` and `solution`.")
    request = Request(
        problem=problem or str(run),
        solutions=[solution] if solution else [],
        baseline=baseline,
        cases=[case] if case else [],
        check_only=check_only,
        replay=replay,
    )
    selection = await _of_run(run, files, request) if run else select(request)
    async with _measuring:
        with await open_harness(request, selection, None, None) as harness:
            report = await measure(harness, request, selection)
    solutions = [
        given(
            name=each.name,
            baseline=each.is_baseline or None,
            outcome=each.outcome,
            cases=list(map(answers.of_bench_case, each.cases)),
            printed=None if each.outcome == "passed" else _both_ends(each.output),
        )
        for each in report.solutions
    ]
    return {"passed": report.passed, "measured": display.heading(report), "solutions": solutions}


async def _of_run(run: str, files: dict[str, str] | None, request: Request) -> Selection:
    async with AsyncClient() as client:
        original = await client.bundle(run)
    if not files:
        return of_bundles(request, original)
    return of_bundles(request, _changed(original, files, UNKNOWN_AUTHOR), original)


def _changed(original: Bundle, files: dict[str, str], author: str) -> Bundle:
    """It is no longer its author's word, and keeps their credit."""
    solution = original.solution
    texts = {source.path: source.content for source in solution.sources}
    if files.keys().isdisjoint(texts):
        names = clip(", ".join(texts), 600)
        raise UsageError("BAD_FILES", f"`files` must replace one of the run's own: {names}.")
    changes = {
        "name": f"{solution.name}-changed",
        "author": author,
        "description": f"Changed from {solution.name}, by {solution.author}.",
        "sources": [SourceFile(path=path, content=text) for path, text in (texts | files).items()],
    }
    return original.model_copy(update={"solution": solution.model_copy(update=changes)})


def _both_ends(output: str) -> str:
    """A compiler's first error and a traceback's last line are the ones that matter."""
    half = _OUTPUT // 2
    return output if len(output) <= _OUTPUT else f"{output[:half]}\n…\n{output[-half:]}"


async def rerun(
    run: RunReference,
    files: Files = None,
    hardware: Annotated[
        str | None, Field(description="Such as `B200`. Default: the run's.")
    ] = None,
    publish_as: Annotated[
        str | None, Field(description="With `files`: an author. Only if the user asks for it.")
    ] = None,
) -> Answer:
    """Queue a run to be measured again by one of the catalog's workers; the verdict is public.

    With `files` it measures your changed kernel instead, privately unless `publish_as` is given.
    Then call await_rerun.
    """
    async with AsyncClient() as client:
        claim = await client.run(run)
        if files:
            bundle = _changed(await client.bundle(run), files, publish_as or UNKNOWN_AUTHOR)
            queued = await client.rerun(
                bundle=bundle, hardware=hardware or claim.gpu, private=not publish_as
            )
        else:
            queued = await client.rerun(claim.id, hardware=hardware)
    return answers.of_rerun(queued)


async def await_rerun(
    rerun: Annotated[str, Field(description="Its id.")],
    seconds: Annotated[int, Field(ge=0, le=600)] = 45,
) -> Answer:
    """A rerun's verdict, times and counterexamples. If it is still `queued` or `running` after
    `seconds`, call again.
    """
    async with AsyncClient() as client:
        current = await client.get_rerun(rerun)
        with suppress(TimeoutError):
            return answers.of_rerun(await current.wait(seconds))
        return answers.of_rerun(await client.get_rerun(rerun))
