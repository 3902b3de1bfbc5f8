"""A counterexample as people read it, in a terminal or on a page."""

import shlex

from kernelfeed.models.checking import Counterexample, Element
from kernelfeed.models.reruns import Rerun, RerunCase
from kernelfeed.text import counted, printable

# For each digit of a map. Any error at all must stand out from none.
_SHADES = "·░░▒▒▒▓▓▓█"


def replay_command(
    example: Counterexample, problem: str, case: str, solution: str | None = None
) -> str:
    chosen = ["--solution", solution] if solution else []
    words = ["kernelfeed", "bench", problem, *chosen, "--case", case, "--replay", example.replay]
    return shlex.join(words)


def rerun_command(rerun: Rerun, case: RerunCase) -> str | None:
    example = case.counterexample
    return replay_command(example, f"rerun:{rerun.id}", case.name) if example else None


def element_name(example: Counterexample, element: Element) -> str:
    return f"{example.output or ''}{element.index or ''}"


def extent(example: Counterexample) -> str | None:
    """Such as `64 wrong elements of y [129, 64]: all of row 128`."""
    if example.wrong is None:
        return None
    whole = " ".join(str(part) for part in (example.output, example.shape) if part)
    where = f": {example.pattern}" if example.pattern else ""
    return f"{counted(example.wrong, 'wrong element')} of {whole}{where}"


def lines(example: Counterexample, command: str | None = None) -> list[str]:
    """Plain text, with no markup and no control characters."""
    found = [f"Input:  {example.input} (seed {example.replay.partition(':')[0]})"]
    if said := extent(example):
        found.append(f"Errors: {said}")
    for element in example.elements:
        name = element_name(example, element)
        found.append(f"        {name}: expected {element.expected}, got {element.got}")
    found += ["        " + "".join(_SHADES[int(digit)] for digit in row) for row in example.map]
    if command:
        found.append(f"Replay: {command}")
    return list(map(printable, found))
