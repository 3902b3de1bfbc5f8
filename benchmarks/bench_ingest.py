"""From files to announced events: `kernelfeed import FOLDER --wait`, as a whole command."""

from benchmarks.installation import installation, spread
from benchmarks.submissions import save_submissions
from tests.support.commands import kernelfeed
from tests.support.servers import scratch_folder

SUBMISSIONS, ROUNDS = 10_000, 3


async def main():
    first, again = [], []
    with scratch_folder() as folder:
        save_submissions(folder, SUBMISSIONS)
        for _ in range(ROUNDS):
            async with installation() as system:
                for times, outcome in ((first, "new"), (again, "unchanged")):
                    seconds, done = await system.timed("import", folder, "--wait", "--json")
                    status = await system.status()
                    assert done.json()[outcome] == status["counts"]["rankedRuns"] == SUBMISSIONS
                    assert status["idle"]
                    assert status["counts"]["events"] > SUBMISSIONS
                    times.append(seconds)
                await kernelfeed("check", env=system.env)
                peaks = system.peak_megabytes()
    print(f"{SUBMISSIONS:,} new: {spread(first)}")
    print(f"  that is {spread([SUBMISSIONS / seconds for seconds in first], 'a second', 0)}")
    print(f"the same again: {spread(again)}")
    print(f"peak MB: {peaks}")
