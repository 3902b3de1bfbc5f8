"""Runs, groups and comparisons."""

from collections.abc import Callable, Mapping, Sequence

from kernelfeed.display import labels, wording
from kernelfeed.display.labels import case_of, result, short, statistic_of
from kernelfeed.models.groups import Group, Record
from kernelfeed.models.runs import Comparison, Run, RunDetail, SharedCase
from kernelfeed.text import counted, printable
from kernelfeed_cli.views.terminal import print_facts, print_table, say


def standing(run: Run) -> str:
    return f"{run.rank}/{run.group_size}" if run.rank else wording.words(run.ineligible[0])


def print_runs(runs: Sequence[Run], cases: Mapping[str, str] | None = None) -> None:
    def what(run: Run) -> str:
        return f"{run.operation} {(cases or {}).get(run.comparison_key, '')}".rstrip()

    print_table(
        ("=run", "operation", "author", "gpu", ">result", ">rank", "=evidence"),
        (
            (short(r.digest), what(r), r.author, r.gpu, result(r, runs), standing(r), r.evidence)
            for r in runs
        ),
    )


def print_group_heading(group: Group) -> None:
    case = case_of(group.workload)
    say(f"{group.operation} on {group.gpu}" + (f", at {case}" if case else ""), "bold")
    say(f"group {short(group.key)} · {counted(group.size, 'ranked run')} · {group.protocol}", "dim")
    for key in group.same_gpu:
        say(f"The same GPU, spelled another way, has group {short(key)}.", "dim")


def print_standings(runs: Sequence[Run]) -> None:
    with_source = any(run.source_rank for run in runs)
    columns = [">rank", ">result", "author", "=evidence", "=observed", "=run", "flags"]
    print_table(
        columns + [">source's rank"] * with_source,
        (
            [r.rank, result(r, runs), r.author, r.evidence, r.observed_at.date(), short(r.digest)]
            + [" ".join(r.flags)]
            + [r.source_rank] * with_source
            for r in runs
        ),
    )


def print_history(records: Sequence[Record]) -> None:
    print_table(
        ("=observed", ">result", ">saved", "author", "=run"),
        (
            (
                record.run.observed_at,
                result(record.run),
                record.improvement and f"{record.improvement:.1%}",
                record.run.author,
                short(record.run.digest),
            )
            for record in records
        ),
    )


def print_run(run: RunDetail, group: Group, url: str) -> None:
    say(f"{run.operation} by {run.author}", "bold")
    metrics = run.manifest.run["spec"].get("sourceNative", {}).get("metrics", {})
    figures_given = ", ".join(f"{name} {labels.number(value)}" for name, value in metrics.items())
    print_facts(
        [
            ("result", run.primary and f"{result(run)} ({statistic_of(run)})"),
            ("rank", run.rank and f"{run.rank} of {run.group_size}"),
            ("unranked", _explained(run.ineligible, wording.why_unranked)),
            ("held", run.held_reason),
            ("failed in", run.failed_by),
            ("retracted", run.retraction_reason),
            ("superseded by", run.superseded_by),
            ("supersedes", run.supersedes),
            ("source's rank", run.source_rank),
            ("flags", _explained(run.flags, lambda flag: wording.FLAGS.get(flag, ""))),
            ("evidence", _explained([run.evidence], lambda _: wording.EVIDENCE[run.evidence])),
            ("bound", run.bound_ns and labels.duration(run.bound_ns)),
            ("workload", group.workload),
            ("gpu", run.gpu),
            ("protocol", run.manifest.protocol["metadata"].get("title")),
            ("observed", labels.minute(run.observed_at)),
            ("source", " ".join(filter(None, (run.source, run.external_id)))),
            ("source's figures", figures_given or None),
            ("read from", ", ".join(dict.fromkeys(raw.origin for raw in run.provenance))),
            ("reruns", ", ".join(map(wording.outcome, run.reruns)) or None),
            ("attestations", run.attestation_count or None),
        ]
    )
    say()
    # Outside the table, which would fold them, so that they can be copied.
    for name, value in (("id", run.id), ("digest", run.digest), ("group", run.comparison_key)):
        say(f"{name:<8}{value}")
    say("Its page has a citation, and says what would raise its evidence:", "dim")
    say(f"{url}/runs/{run.id}")


def print_comparison(comparison: Comparison) -> None:
    print_runs(comparison.runs)
    say()
    if comparison.differences:
        rows = ([each.condition, each.field, *each.values] for each in comparison.differences)
        print_table(["differs", "in", *(f" {printable(name)}" for name in comparison.names)], rows)
        say()
    if len(comparison.cases) > 1:
        print_table(
            ["case", *(f"> {printable(name)}" for name in comparison.names)],
            map(_times, comparison.cases),
        )
        say()
    say(comparison.summary)


def _times(case: SharedCase) -> list[str]:
    times = (result(run, case.runs) if run.rank else standing(run) for run in case.runs)
    return [case.case, *(f"* {t}" if n == case.winner else t for n, t in enumerate(times))]


def _explained(codes: Sequence[str], meaning: Callable[[str], str]) -> str | None:
    return " ".join(f"{code}: {meaning(code)}" for code in codes) or None
