"""A bench's report in words and figures, for a terminal and for a pull request alike."""

import re
from collections.abc import Iterator

from kernelfeed.display import counterexamples
from kernelfeed.models.bench import BenchCase, BenchReport, BenchSolution, Ratio
from kernelfeed.problems.rule import SUITES
from kernelfeed.text import counted, format_measurement, printable

_OUTPUT_LINES = 60
_COMPILER_COMMAND = re.compile(r"\$ \S*(nvcc|\+\+) ")


def heading(report: BenchReport) -> str:
    unconfined = ", with no sandbox" if report.sandbox == "none" else ""
    return f"{report.problem} on {report.hardware} ({report.device}, {report.timer}){unconfined}"


def tables(report: BenchReport) -> Iterator[tuple[list[str], list[list[str | None]]]]:
    """The results, and then any against the baseline. An empty column is left out."""
    by_case = [
        (solution, solution.cases[number])
        for number in range(len(report.solutions[0].cases))
        for solution in report.solutions
    ]
    results = [_result(solution, case) for solution, case in by_case]
    ratios = [_ratio(s, case, case.vs_baseline) for s, case in by_case if case.vs_baseline]
    for rows in filter(None, (results, ratios)):
        columns = [name for name in rows[0] if any(row[name] for row in rows)]
        yield columns, [[row[name] for name in columns] for row in rows]


def _result(solution: BenchSolution, case: BenchCase) -> dict[str, str | None]:
    return {
        "case": case.name,
        "solution": solution.name,
        "=outcome": case.outcome,
        ">time": format_measurement(case.median_ns, "ns") if case.median_ns else None,
        ">speed-up": f"{_times(case.speedup)}×" if case.speedup else None,
        ">precision": None if case.precision is None else _precision(case.precision),
        ">bandwidth": _bandwidth(case.bytes_per_second) if case.bytes_per_second else None,
    }


def _ratio(solution: BenchSolution, case: BenchCase, ratio: Ratio) -> dict[str, str | None]:
    found = "no difference found" if ratio.difference == "none" else ratio.difference
    return {
        "case": case.name,
        "solution": solution.name,
        ">time / baseline": _times(ratio.ratio),
        ">95% interval": " to ".join(map(_times, ratio.confidence95)),
        "=result": "too slow" if case.too_slow else found,
    }


def _times(ratio: float) -> str:
    return f"{ratio:.2g}" if ratio < 0.1 else f"{ratio:.2f}"


def _precision(error: float) -> str:
    return f"{error:.0e}".replace("e-0", "e-") if error else "exact"


def _bandwidth(rate: float) -> str:
    unit, size = ("TB/s", 1e12) if rate >= 1e12 else ("GB/s", 1e9) if rate >= 1e9 else ("MB/s", 1e6)
    return f"{rate / size:.3g} {unit}" if rate / size < 999.5 else f"{rate / size:.0f} {unit}"


def details(report: BenchReport) -> Iterator[tuple[str, list[str]]]:
    """A title, and lines to show as they are, for the score, each failure and each note."""
    scores = [(each.name, each.score_ns) for each in report.solutions if each.score_ns]
    if report.ranking_by and scores and (count := len(report.solutions[0].cases)) > 1:
        lines = [f"{name}: {format_measurement(score, 'ns')}" for name, score in scores]
        yield f"Score, as {SUITES[report.ranking_by][0]} of {count} cases", lines
    for solution in report.solutions:
        alike: dict[tuple[str, ...], list[BenchCase]] = {}
        for case in solution.cases:
            if said := tuple(filter(None, (case.reason, *case.notes))):
                alike.setdefault((case.outcome, *said), []).append(case)
        for (outcome, *sentences), (case, *others) in alike.items():
            if outcome == "passed" and solution.outcome != "passed" and len(sentences) == 1:
                continue
            if case.counterexample and case.replay_command:
                sentences += counterexamples.lines(case.counterexample, case.replay_command)
            more = f" and {counted(len(others), 'other case')}" if others else ""
            yield f"{solution.name}, {case.name}{more}: {outcome}", sentences
        if solution.outcome not in ("passed", "not_judged") and solution.output:
            yield f"What {solution.name} printed", _shortened(solution.output)
    if report.reference_output and any(s.outcome == "not_judged" for s in report.solutions):
        yield "What the reference printed", _shortened(report.reference_output)


def _shortened(output: str) -> list[str]:
    """A compiler's first error and a traceback's last line are the ones that matter."""
    lines = [line for line in output.splitlines() if not _COMPILER_COMMAND.match(line)]
    half = _OUTPUT_LINES // 2
    if len(lines) <= _OUTPUT_LINES:
        return lines
    gap = f"[{len(lines) - _OUTPUT_LINES:,} lines left out; --json has them]"
    return [*lines[:half], gap, *lines[-half:]]


def conclusion(report: BenchReport) -> str:
    cases = [case for solution in report.solutions for case in solution.cases]
    failed = sum(case.outcome != "passed" for case in cases)
    said = f"{failed} of {len(cases)} did not pass." if failed else "Every case passed."
    if (gate := report.fail_if_slower) is None:
        return said
    if slow := sum(case.too_slow for case in cases):
        return f"{said} Over {gate:g}% slower than the baseline: {counted(slow, 'case')}."
    if not any(case.vs_baseline for case in cases):
        return f"{said} Nothing could be timed against the baseline."
    return f"{said} None is shown to be over {gate:g}% slower than the baseline."


def as_markdown(report: BenchReport) -> str:
    lines = [_as_text(heading(report))]
    for columns, rows in tables(report):
        lines += [
            "",
            _table_line([name.lstrip(">=") for name in columns]),
            _table_line(["--:" if name[0] == ">" else "---" for name in columns]),
            *(_table_line([_as_text(cell or "–") for cell in row]) for row in rows),
        ]
    lines.append(f"\n**{conclusion(report)}**")
    for title, shown in details(report):
        text = "\n".join(map(printable, shown))
        fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
        lines.append(f"\n{_as_text(title)}\n\n{fence}\n{text}\n{fence}")
    return "\n".join(lines) + "\n"


def _table_line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _as_text(text: str) -> str:
    """In a code span nothing is markup, a link or a mention, and only `|` ends a cell."""
    text = printable(text)
    if re.fullmatch(r"(?:[^\W_]|(?<=[^\W_])_(?=[^\W_])|\.(?=\d)|[ ,=×–()/]|(?<=\w)-|: )*", text):
        return text
    return "`{}`".format(text.replace("`", "'").replace("\\|", "\\ |").replace("|", "\\|"))
