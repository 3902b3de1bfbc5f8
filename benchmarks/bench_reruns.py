"""From `kernelfeed rerun --wait` to a verified run, and whether an honest kernel gets accused."""

from collections import Counter

from benchmarks.installation import installation, spread
from kernelfeed.examples import EXAMPLES

FIRST_RUNS, RERUNS = 3, 20


async def main():
    async with installation(worker=True) as system:
        (worker,) = (await system.status())["workers"]
        solution, to_verified = EXAMPLES / "rmsnorm" / "solution_fast.json", []
        for _ in range(FIRST_RUNS):
            seconds, done = await system.timed("rerun", "--solution", solution, "--wait", "--json")
            claim = done.json()["runs"][0]
            assert (await system.http.get(f"/runs/{claim}")).json()["evidence"] == "verified"
            to_verified.append(seconds)
        reruns = []
        for _ in range(RERUNS):
            # A bad verdict is to be counted, so the command's exit code must not end the benchmark.
            _, done = await system.timed("rerun", claim, "--wait", "--json", expect=None)
            reruns.append(done.json())
    verdicts = Counter(rerun["verdict"] for rerun in reruns)
    ratios = [r["measuredNs"] / r["claimedNs"] for r in reruns if r["measuredNs"]]
    print(f"on {worker['hardware']}, the RMSNorm example")
    print(f"enqueue to verified, as a whole command: {spread(to_verified)}")
    print(f"{RERUNS} reruns of one of its runs: {dict(verdicts)}")
    print(f"  measured over claimed: {spread(ratios, 'times')}")
    assert verdicts.keys() <= {"confirmed", "inconclusive"}, "an honest kernel was accused"
