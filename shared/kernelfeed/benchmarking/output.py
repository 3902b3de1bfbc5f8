"""What a sandbox printed, as its user would have seen it running the file themselves."""

import re
from itertools import groupby

from kernelfeed.benchmarking.selection import Entry
from kernelfeed.problems.folder import is_code

# A frame of ours or of the import system, with the lines that quote its source.
_OUR_FRAME = re.compile(
    r'^  File "(?:<frozen importlib[^"]*|[^"]*/kernelfeed/harness/[^"]*)",.*\n(?:    .*\n)*',
    re.MULTILINE,
)
_SOURCES = re.compile(r'/[^\s"]*/kernelfeed_solution/([^\s":]*)')
_TRACEBACK = re.compile(r"^(?=Traceback \(most recent call last\):$)", re.MULTILINE)


def as_the_users(printed: str, entry: Entry | None) -> str:
    text = _OUR_FRAME.sub("", printed + "\n")
    text = _SOURCES.sub(lambda found: _path_of(found[1], entry), text)
    # Each case raises it again, and each call prints it again.
    lines = "".join(dict.fromkeys(_TRACEBACK.split(text))).splitlines()
    runs = ((line, len(list(repeats))) for line, repeats in groupby(lines))
    return "\n".join(
        f"{line} [{n:,} times]" if n > 2 else "\n".join([line] * n) for line, n in runs
    ).strip("\n")


def _path_of(source: str, entry: Entry | None) -> str:
    if entry is None or entry.file is None:
        return source
    if is_code(entry.file) and source == entry.bundle.solution.sources[0].path:
        return str(entry.file)
    beside = entry.file.parent / source
    return str(beside) if beside.is_file() else source
