"""The models, cut down to what an agent needs."""

from collections.abc import Sequence
from typing import Any

from kernelfeed.display import counterexamples, finding, wording
from kernelfeed.display.labels import day, duration, precise, short
from kernelfeed.models.bench import BenchCase
from kernelfeed.models.checking import Counterexample
from kernelfeed.models.code import Code
from kernelfeed.models.finding import Found
from kernelfeed.models.reruns import Rerun, RerunCase
from kernelfeed.models.runs import Run
from kernelfeed.text import clip

Answer = dict[str, Any]
_NAME = 80


def given(**fields: Any) -> Answer:
    """Without what is absent or empty."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def of_run(run: Run, among: Sequence[Run] = ()) -> Answer:
    return given(
        run=short(run.digest),
        result=run.primary and precise(run, among),
        rank=run.rank and f"{run.rank} of {run.group_size}",
        notRanked=run.ineligible,
        author=clip(run.author, _NAME),
        evidence=run.evidence,
        flags=run.flags,
        observed=day(run.observed_at),
    )


def place_of(run: Run) -> Answer:
    return {"operation": run.operation, "gpu": run.gpu, "group": short(run.comparison_key)}


def of_code(code: Code) -> Answer:
    return given(
        access=code.access,
        url=code.url if code.access == "elsewhere" else None,
        language=code.language,
        licence=code.licence,
        install=code.install,
        notDeployable=code.reasons,
    )


def of_found(found: Found, most_choices: int) -> Answer:
    answers = [
        given(
            match=each.match,
            best=each.best,
            filtered=each.filtered or None,
            differs=[difference.as_json() for difference in each.differs],
            case=finding.group_of(each),
            group=short(each.run.comparison_key),
            **of_run(each.run),
            code=of_code(each.code),
            stale=each.stale or None,
        )
        for each in found.answers
    ]
    choices = [
        given(
            operation=each.operation,
            question=each.question,
            gpus=each.gpus,
            runs=each.runs,
            differs=finding.differences(each.differs),
        )
        for each in found.choices[:most_choices]
    ]
    return given(
        readAs=finding.reading(found.understood),
        operation=found.understood.operation,
        summary=found.summary,
        answers=answers,
        moreGroups=found.more_groups or None,
        choices=choices,
        moreChoices=found.more_choices + len(found.choices) - len(choices) or None,
        credits=list(map(finding.credited, found.credits)),
    )


def of_bench_case(case: BenchCase) -> Answer:
    ratio = case.vs_baseline
    return _of_case(case) | given(
        time=case.median_ns and duration(case.median_ns),
        speedupOverReference=case.speedup and _rounded(case.speedup),
        timeOverBaseline=ratio and _rounded(ratio.ratio),
        confidence95=ratio and list(map(_rounded, ratio.confidence95)),
        difference=ratio and ratio.difference,
    )


def of_rerun(rerun: Rerun) -> Answer:
    cases = [
        _of_case(case)
        | given(
            claimed=case.claimed_ns and duration(case.claimed_ns),
            measured=case.measured_ns and duration(case.measured_ns),
            run=None if rerun.private else case.run and short(case.run),
        )
        for case in rerun.cases
    ]
    return given(
        rerun=str(rerun.id),
        state=rerun.state,
        verdict=None if rerun.withdrawn else rerun.verdict,
        reason=wording.reason(rerun),
        progress=rerun.progress,
        wait=wording.wait(rerun),
        hardware=rerun.hardware,
        private=rerun.private or None,
        cases=cases,
    )


def _of_case(case: BenchCase | RerunCase) -> Answer:
    return given(
        case=case.name,
        outcome=case.outcome,
        reason=None if case.outcome == "passed" else case.reason,
        notes=case.notes,
        counterexample=case.counterexample and _of_counterexample(case.counterexample),
    )


def _of_counterexample(example: Counterexample) -> Answer:
    return given(
        input=example.input,
        errors=counterexamples.extent(example),
        elements=[
            f"{counterexamples.element_name(example, each)}: expected {each.expected}, "
            f"got {each.got}"
            for each in example.elements[:3]
        ],
        replay=example.replay,
    )


def _rounded(ratio: float) -> float:
    return float(f"{ratio:.3g}")
