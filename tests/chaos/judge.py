"""What should be so, worked out from what the source served. It imports nothing of the product.

Each function takes the product's public JSON, and yields a sentence for whatever is wrong.
"""

from collections import Counter, defaultdict
from itertools import pairwise

ENDED = ("finished", "cancelled", "rejected", "failed")


def expected_standings(rows_by_kernel):
    """For each submission that counts: its nanoseconds, its rank, and the size of its group."""
    groups = defaultdict(dict)
    for kernel, rows in rows_by_kernel.items():
        for row in rows.values():
            if not row["is_disqualified"]:
                group = groups[kernel, row["evaluation_stack_version"]]
                group[row["id"]] = round(row["latency_ms"] * 1e6)
    standings = {}
    for group in groups.values():
        ranks = {value: rank for rank, value in enumerate(sorted(set(group.values())), start=1)}
        standings |= {key: (value, ranks[value], len(group)) for key, value in group.items()}
    return standings


def judge_catalog(rows_by_kernel, latencies, runs):
    expected, live = expected_standings(rows_by_kernel), defaultdict(list)
    versions = Counter()
    for run in runs:
        if run["source"] != "sol-execbench":
            continue
        key, value = int(run["externalId"].removeprefix("submission/")), run["primary"]["value"]
        versions[key, value] += 1
        if value not in {round(latency * 1e6) for latency in latencies.get(key, ())}:
            yield f"submission {key} has a run of {value} ns, which the source never showed"
        if (run["rank"] is None) != bool(run["ineligible"]):
            yield f"submission {key} has rank {run['rank']} and reasons {run['ineligible']}"
        if run["rank"] is not None:
            live[key].append((value, run["rank"], run["groupSize"]))
    for (key, value), count in versions.items():
        if count > 1:
            yield f"submission {key} is stored {count} times with {value} ns"
    for key in sorted(expected.keys() | live.keys()):
        wanted = [expected[key]] if key in expected else []
        if live[key] != wanted:
            yield f"submission {key} should stand at {wanted}, and stands at {live[key]}"


def judge_events(events, runs):
    if [int(event["sequence"]) for event in events] != list(range(1, len(events) + 1)):
        yield "the events' sequence has a gap, or is out of order"
    if len({event["id"] for event in events}) != len(events):
        yield "two events share an id"
    stories = defaultdict(list)
    for event in events:
        kind = event["type"].removeprefix("kernelfeed.")
        if kind.startswith("run.") and kind not in ("run.verified", "run.audit_failed"):
            stories[event["data"]["run"]["id"]].append(kind.removeprefix("run."))
    for run in runs:
        yield from _judge_story(run, stories.pop(run["id"], []))
    for run_id in stories:
        yield f"run {run_id} was announced, and is not in the catalog"
    yield from _judge_leaders(events, runs)


def _judge_leaders(events, runs):
    leaders, best = {}, {}
    for event in events:
        if event["type"] == "kernelfeed.group.leader_changed":
            previous, leader = (
                (event["data"][who] or {}).get("id") for who in ("previous", "leader")
            )
            if previous != leaders.get(event["subject"]) or leader == previous:
                yield f"event {event['sequence']} does not follow on from its group's last leader"
            leaders[event["subject"]] = leader
    for run in (run for run in runs if run["rank"]):
        place = (run["primary"]["value"], run["observedAt"], run["digest"], run["id"])
        best[run["comparisonKey"]] = min(place, best.get(run["comparisonKey"], place))
    values = {run["id"]: run["primary"]["value"] for run in runs if run["rank"]}
    for key, place in best.items():
        # An earlier-dated tie takes the lead unannounced.
        if values.get(leaders.get(key)) != place[0]:
            yield f"the last leader announced in group {key} is not its best run"


def _judge_story(run, story):
    if story[:1] != ["published"] or story.count("published") != 1:
        yield f"run {run['id']} is not published once, and first: {story}"
    elif any(one == other for one, other in pairwise(story)):
        yield f"run {run['id']} has a doubled event: {story}"
    else:
        withdrawn = bool({"RETRACTED", "SUPERSEDED", "DISPUTED"} & set(run["ineligible"]))
        if withdrawn != (story[-1] in ("retracted", "superseded")):
            yield f"run {run['id']} is {run['ineligible']}, but its events say {story}"


def judge_subscriber(name, received, events, *, once_and_in_order):
    """`received` holds the sequence number and id of each event that it got."""
    wanted = [(int(event["sequence"]), event["id"]) for event in events]
    if missed := set(wanted) - set(received):
        yield f"{name} missed {len(missed)} events, from number {min(missed)[0]}"
    elif strange := set(received) - set(wanted):
        yield f"{name} got {len(strange)} events that are not in the log, such as {min(strange)}"
    elif once_and_in_order and received != wanted:
        yield f"{name} got events twice, or out of order"


def judge_reruns(accepted, reruns, events, runs):
    states, digests = {rerun["id"]: rerun for rerun in reruns}, {run["digest"] for run in runs}
    endings = Counter(
        event["data"]["rerun"]["id"]
        for event in events
        if event["type"] in ("kernelfeed.rerun.finished", "kernelfeed.rerun.rejected")
    )
    for rerun_id in sorted(accepted):
        rerun = states.get(rerun_id)
        if rerun is None or rerun["state"] not in ENDED:
            yield f"rerun {rerun_id} is {rerun['state'] if rerun else 'lost'}"
        elif endings[rerun_id] != 1:
            yield f"rerun {rerun_id} was announced as ended {endings[rerun_id]} times"
        elif not digests >= set(rerun["runs"]):
            yield f"rerun {rerun_id} names runs that are not in the catalog"
    produced = {digest for rerun in reruns for digest in rerun["runs"]}
    for run in runs:
        if run["source"] != "sol-execbench" and run["digest"] not in produced:
            yield f"run {run['id']} came from no rerun"
