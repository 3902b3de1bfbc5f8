"""Each kind of page over HTTP, with KernelIndex's 7,857 runs and one real rerun in the catalog."""

import time
from collections import Counter
from urllib.parse import quote

from benchmarks.installation import installation, reference_data, spread, without_collections
from kernelfeed.examples import EXAMPLES

ROUNDS = 30


async def every(system, path):
    items, query = [], {"limit": 500}
    while True:
        page = (await system.http.get(path, params=query)).raise_for_status().json()
        items += page["items"]
        if not page["nextCursor"]:
            return items
        query["cursor"] = page["nextCursor"]


async def largest_pages(system):
    """The heaviest page of each kind, with words that it must show."""
    runs, (rerun,) = await every(system, "/runs"), await every(system, "/reruns")
    assert len(runs) == 7857 + len(rerun["runs"])
    ((author, _),) = Counter(run["author"] for run in runs).most_common(1)
    key = max(runs, key=lambda run: run["groupSize"])["comparisonKey"]
    rivals = [run["id"] for run in runs if run["comparisonKey"] == key][:10]
    operation = max(await every(system, "/operations"), key=lambda each: each["groupCount"])
    return {
        "home": ("/", f"{len(runs):,}"),
        "runs": ("/runs", "Next page"),
        "search": ("/runs?q=gemm+b200", "GEMM"),
        "search, with no match": ("/runs?q=zzzz", "No run matches"),
        "find": ("/find?q=rmsnorm_h4096+bf16", "Standings"),
        "find, with a choice": ("/find?q=gemm+b200", "Which operation?"),
        "GPU": ("/gpus/b200", "Leaders"),
        "run": (f"/runs/{rivals[0]}", "Primary measurement"),
        "run, with samples": (f"/runs/{rerun['runs'][0]}", "samples in the order taken"),
        "group": (f"/groups/{key}", "Record over time"),
        "group, best by author": (f"/groups/{key}?show=best", "vs leader"),
        "group, records": (f"/groups/{key}?show=records", "Saved"),
        "operations": ("/operations", "Next page"),
        "operation": (f"/operations/{operation['slug']}", "Signature"),
        "author": (f"/authors?name={quote(author)}", "Groups led"),
        "comparison of 10": ("/compare?run=" + "&run=".join(rivals), "What they must share"),
        "note form": (f"/runs/{rivals[0]}/attest", "Publish the note"),
        "reruns": ("/reruns", rerun["id"]),
        "rerun": (f"/reruns/{rerun['id']}", "Verdict"),
        "status": ("/status", "Workers"),
    }


async def main():
    (catalog,) = (reference_data() / "kernelindex").glob("catalog-*.jsonl.zst")
    problem = EXAMPLES / "rmsnorm"
    async with installation(worker=True) as system:
        await system.timed("import", catalog, "--wait")
        solution = problem / "solution_fast.json"
        await system.timed("rerun", "--bundle", problem, "--solution", solution, "--wait")
        slowest = 0
        for name, (path, words) in (await largest_pages(system)).items():
            times = []
            for _ in range(1 + ROUNDS):
                with without_collections():
                    started = time.perf_counter()
                    response = await system.http.get(system.env["KERNELFEED_URL"] + path)
                    times.append(1000 * (time.perf_counter() - started))
                assert words in response.raise_for_status().text, name
            first, *later = times
            slowest = max(slowest, *later)
            print(f"{name:22} {spread(later, 'ms', 1)}; the first took {first:.0f} ms")
    print(f"the slowest after a first: {slowest:.1f} ms")
