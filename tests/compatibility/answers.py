"""Everything that users can read of a catalog, to be compared with what a later release says."""

import asyncio

from tests.support.commands import kernelfeed

_LISTS = ("runs", "operations", "reruns", "events", "subscriptions", "reports")
_COMMANDS = ("keys", "runners", "dead-letters", "review")


async def every_path(system):
    paths = {f"/{name}?limit=500" for name in _LISTS}
    for run in await system.runs():
        group, detail = f"/groups/{run['comparisonKey']}", await system.get(f"/runs/{run['id']}")
        paths |= {f"/runs/{run['id']}", f"/manifests/{run['digest']}", group, f"{group}/history"}
        paths |= {f"/operations/{run['operation']}", f"/events?limit=500&author={run['author']}"}
        paths |= {f"/artifacts/{artifact['digest']}" for artifact in detail["artifacts"]}
    for rerun in await system.items("/reruns"):
        paths |= {f"/artifacts/{rerun[name]}" for name in ("bundle", "log") if rerun[name]}
    for subscription in await system.items("/subscriptions"):
        paths.add(f"/subscriptions/{subscription['id']}/deliveries?limit=500")
    return sorted(paths)


async def api_answers(system, paths):
    answers = {}
    for path in paths:
        response = (await system.http.get(path)).raise_for_status()
        verbatim = path.startswith(("/manifests/", "/artifacts/"))
        answers[path] = response.text if verbatim else response.json()
    return answers


async def command_answers(commands=_COMMANDS):
    done = await asyncio.gather(*(kernelfeed(command, "--json") for command in commands))
    return {command: each.json() for command, each in zip(commands, done, strict=True)}


def without_additions(now, then):
    """`now`, less the fields that `then` lacks: a later release may add some."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: without_additions(now[name], then[name]) for name in then if name in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_additions, now, then))
    return now


def unaudited(then):
    """An answer of a release without the audit, as the changelog has it now. Events stay."""
    if isinstance(then, list):
        return [unaudited(each) for each in then]
    if not isinstance(then, dict) or "specversion" in then:
        return then
    now = {name: unaudited(value) for name, value in then.items()}
    if "flags" in now and now.get("evidence") in ("verified", "replicated"):
        return now | {"evidence": "reproducible", "flags": [*now["flags"], "NOT_AUDITED"]}
    if now.get("evidence") == "reproducible" and now.get("status", "passed") != "passed":
        now["evidence"] = "reported"
    if "flags" in now and "DISPUTED" in now.get("ineligible", ()):
        return now | {"flags": [*now["flags"], "NOT_AUDITED"]}
    return now | ({"verified": 0} if "verified" in now else {})
