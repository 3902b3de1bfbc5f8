"""What should be so, worked out from what the sources served. It imports nothing of the product.

Each function takes the product's public JSON, and yields a sentence for whatever is wrong. A result
is named by its source and its id there. A source has `results`, the group and the nanoseconds of
each that counts now, and `history`, all the nanoseconds that each has had.
"""

from collections import Counter, defaultdict
from itertools import pairwise

ENDED = ("finished", "cancelled", "rejected", "failed")
_NANOSECONDS = {"ns": 1, "s": 1e9}


def name_of(run):
    """A trace has no id but its solution's name."""
    return run["source"], run["externalId"] or run["implementation"]


def nanoseconds_of(run):
    return round(run["primary"]["value"] * _NANOSECONDS[run["primary"]["unit"]])


def expected_standings(sources):
    """For each result that counts: its nanoseconds, its rank, and the size of its group."""
    groups = defaultdict(dict)
    for source in sources:
        for name, (group, value) in source.results.items():
            groups[group][name] = value
    standings = {}
    for group in groups.values():
        ranks = {value: rank for rank, value in enumerate(sorted(set(group.values())), start=1)}
        standings |= {key: (value, ranks[value], len(group)) for key, value in group.items()}
    return standings


def judge_catalog(sources, runs):
    expected, live = expected_standings(sources), defaultdict(list)
    history = {name: ever for source in sources for name, ever in source.history.items()}
    # These may be stored once without their code, and once with it.
    with_code = {name for source in sources for name in getattr(source, "with_code", ())}
    versions = Counter()
    for run in (run for run in runs if run["source"] != "kernelfeed"):
        name, value = name_of(run), nanoseconds_of(run)
        versions[name, value] += 1
        if value not in history.get(name, ()):
            yield f"{name} has a run of {value} ns, which its source never showed"
        if (run["rank"] is None) != bool(run["ineligible"]):
            yield f"{name} has rank {run['rank']} and reasons {run['ineligible']}"
        if run["rank"] is not None:
            live[name].append((value, run["rank"], run["groupSize"]))
    for (name, value), count in versions.items():
        if count > 1 + (name in with_code):
            yield f"{name} is stored {count} times with {value} ns"
    for name in sorted(expected.keys() | live.keys()):
        wanted = [expected[name]] if name in expected else []
        if live[name] != wanted:
            yield f"{name} should stand at {wanted}, and stands at {live[name]}"


def judge_code(with_code, details):
    """`details` are the ranked runs of a source that gives some of its results their code later."""
    for run in details:
        has_code = run["bundle"] is not None
        if has_code != (name_of(run) in with_code):
            yield f"{name_of(run)} is ranked {'with' if has_code else 'without'} code"


def judge_undone(undone, runs):
    """`judge_catalog` sees that they are not ranked. This sees that they did arrive, and stay."""
    found = {name_of(run): run["ineligible"] for run in runs}
    for name in sorted(undone):
        if found.get(name) != ["RETRACTED"]:
            yield f"{name} was imported and undone, and is {found.get(name, 'missing')}"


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
    yield from judge_leaders(events, runs)


def judge_leaders(events, runs):
    leaders, best = {}, {}
    # The same result under a new run, as when its code arrives, takes the lead unannounced.
    heirs, value_of = defaultdict(set), {r["id"]: (r["primary"] or {}).get("value") for r in runs}
    for event in events:
        if event["type"] == "kernelfeed.run.superseded":
            run = event["data"]["run"]
            key, heir = run["comparisonKey"], run["supersededBy"]
            led = run["id"] in {leaders.get(key), *heirs[key]}
            if led and heir and value_of.get(heir) == value_of.get(run["id"]):
                heirs[key].add(heir)
        elif event["type"] == "kernelfeed.group.leader_changed":
            key = event["subject"]
            previous, leader = (
                (event["data"][who] or {}).get("id") for who in ("previous", "leader")
            )
            if previous not in {leaders.get(key), *heirs.pop(key, ())} or leader == previous:
                yield f"event {event['sequence']} does not follow on from its group's last leader"
            leaders[key] = leader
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
        if run["source"] == "kernelfeed" and run["digest"] not in produced:
            yield f"run {run['id']} came from no rerun"


def judge_turns(keys, events, workers):
    """No key is served twice while others wait. `keys` has the key that asked for each rerun.

    Each other worker may be asking for one rerun, which is then passed over, as is its key.
    """
    waiting, passed_over = {}, defaultdict(set)
    for event in events:
        rerun = event["data"].get("rerun") or {}
        if (key := keys.get(rerun.get("id"))) is None:
            continue
        if event["type"] == "kernelfeed.rerun.queued":
            waiting[rerun["id"]] = key
        elif event["type"] == "kernelfeed.rerun.started":
            # One whose attempt was lost keeps its place.
            if waiting.pop(rerun["id"], None) and len(passed_over[key]) >= workers:
                yield f"{key} had a second turn while {sorted(passed_over[key])} waited for one"
            for others in passed_over.values():
                others.discard(key)
            passed_over[key] = set(waiting.values()) - {key}


def judge_automatic(source, reruns, events):
    """Each new leader of that source is queued once, whichever scheduler sees it."""
    claims = Counter(rerun["claim"] for rerun in reruns if rerun["claim"])
    for claim in (claim for claim, count in claims.items() if count > 1):
        yield f"the leader {claim} was queued {claims[claim]} times"
    changes = (e for e in events if e["type"] == "kernelfeed.group.leader_changed")
    # One that soon lost the lead need not have been.
    for event in {event["subject"]: event for event in changes}.values():
        leader = event["data"]["leader"]
        is_new = leader and leader["source"] == source and not event.get("backfill")
        if is_new and leader["id"] not in claims:
            yield f"the new leader {leader['id']} was never queued"
