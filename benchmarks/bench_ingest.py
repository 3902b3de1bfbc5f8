"""From files to announced events: `kernelfeed import FOLDER --wait`, as a whole command."""

import os
from collections import Counter

from benchmarks.importing import timed_bare_insert, timed_import
from benchmarks.installation import installation, spread
from benchmarks.submissions import save_submissions
from tests.support.commands import kernelfeed
from tests.support.servers import scratch_folder

SIZES, ROUNDS = (10_000, 100_000), 3


async def measure(count):
    first, again, bare, cpu = [], [], [], Counter()
    with scratch_folder() as folder:
        save_submissions(folder, count)
        for done in range(ROUNDS):
            async with installation() as system:
                before = cpu_seconds(system)
                first.append(await timed_import(system, folder, count))
                cpu += cpu_seconds(system) - before
                again.append(await timed_import(system, folder, count, "unchanged"))
                peaks = system.peak_megabytes()
                bare.append(await timed_bare_insert(system, folder, count))
                if not done:
                    await kernelfeed("check", env=system.env)
    ratios = [ours / theirs for ours, theirs in zip(first, bare, strict=True)]
    print(f"{count:,} new: {spread(first)}")
    print(f"  mean CPU seconds: { {name: round(s / ROUNDS, 1) for name, s in cpu.most_common()} }")
    print(f"  the same again: {spread(again)}")
    print(f"  the bare insert: {spread(bare)}; ours takes {spread(ratios, 'times that', 1)}")
    print(f"  peak MB: {peaks}")


def cpu_seconds(system):
    """Of our own children, only the commands have ended."""
    times = os.times()
    return system.cpu_seconds() + Counter(command=times.children_user + times.children_system)


async def main():
    for count in SIZES:
        await measure(count)
