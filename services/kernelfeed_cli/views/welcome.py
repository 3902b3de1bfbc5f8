"""What `kernelfeed up` shows once everything runs."""

import os
import shlex
import shutil
import sys
from collections import Counter
from itertools import islice
from pathlib import Path

from platformdirs import user_data_path

from kernelfeed import Client
from kernelfeed.display.labels import short
from kernelfeed.examples import EXAMPLES
from kernelfeed_cli.views import runs, status
from kernelfeed_cli.views.terminal import print_facts, say

_GROUPS_SHOWN, _RUNS_SHOWN = 6, 4


def print_standings(client: Client) -> None:
    """Of the newest runs' groups, the most contested."""
    sizes = Counter(run.comparison_key for run in islice(client.runs(), 100) if run.rank)
    for key, _ in sizes.most_common(_GROUPS_SHOWN):
        standings = client.group(key, limit=_RUNS_SHOWN)
        runs.print_group_heading(standings.group)
        runs.print_standings(standings.items)
        say()
    say(f"The catalog holds {status.summary(client.status())}.")


def print_next_steps(client: Client, url: str, folder: Path) -> None:
    say()
    say(f"Kernelfeed is running at {url}. Ctrl-C stops it; its data stays in {folder}.", "bold")
    say("In another terminal, try:")
    if shutil.which("kernelfeed") is None:
        say(f"  export PATH={shlex.quote(str(Path(sys.executable).parent))}{os.pathsep}$PATH")
    if folder != user_data_path("kernelfeed"):
        say(f"  export KERNELFEED_DATA_DIR={shlex.quote(str(folder))}")
    steps = [("kernelfeed runs", "every run, newest first")]
    if newest := next(client.runs(), None):
        steps.append((f"kernelfeed show {short(newest.digest)}", "one run"))
        steps.append((f"kernelfeed group {short(newest.comparison_key)}", "its standings"))
    if client.status().workers:
        example = shlex.quote(str(EXAMPLES / "rmsnorm" / "solution_fast.json"))
        steps.append(
            ("kernelfeed rerun --wait --solution $EXAMPLE", "build, check and time a kernel")
        )
        say(f"  EXAMPLE={example}")
    steps.append(("kernelfeed scrape sol-execbench --wait", "the live board (see docs/sources.md)"))
    print_facts((f"  {command}", purpose) for command, purpose in steps)
