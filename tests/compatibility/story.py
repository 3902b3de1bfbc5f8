"""A made-up catalog to which everything has happened, by the product's own paths."""

import json

from kernelfeed.infra import api_keys, dead_letters
from tests.compatibility.runner import MACHINE, key_of, working
from tests.support import imports, sol
from tests.support.commands import kernelfeed
from tests.support.leaderboard import Reply
from tests.support.reruns import HONEST, WRONG, Reruns, bundle_json, register
from tests.support.waiting import until

RUNNERS = {"first": "Acme", "second": "Globex", "revoked": "Initech"}


class Story:
    def __init__(self, system, leaderboard, receiver):
        self.system, self.leaderboard, self.receiver = system, leaderboard, receiver
        # What users hold, and will still hold after an upgrade.
        self.held = {"runners": {name: RUNNERS[name] for name in ("first", "second")}}

    async def tell(self):
        await self._make_keys()
        await self._subscribe()
        await self._scrape()
        await self._import()
        await self._rerun()
        await self._moderate()
        await self.system.idle()
        await until(self._all_were_tried)

    async def leave_work_undone(self):
        """A backup is taken while services work, so each outbox has something in it."""
        await self.system.stop("normalizer", "ranker", "notifier", "scheduler")
        last = await self.system.run_of(8)
        await kernelfeed("retract", last["id"], "--reason", "Not yet announced.")
        request = {"id": "waiting", "bundle": bundle_json(f"{HONEST}  # waiting")}
        self.held |= {"unannounced": last["id"], "request": request}
        self.held["waiting"] = (await self._post("/reruns", **request))["id"]
        # The command would relay it to Redis at once.
        database = self.system.database
        await dead_letters.replay(database, min(await dead_letters.open_ids(database.pool)))

    async def _make_keys(self):
        database = self.system.database
        old, self.held["revokedKey"] = await api_keys.create_key(
            database.pool, "old", ["subscribe"]
        )
        await api_keys.revoke_key(database.pool, old.id)
        _, self.held["key"] = await api_keys.create_key(database.pool, "admin", ["admin"])
        self.system.http.headers["Authorization"] = f"Bearer {self.held['key']}"
        for name, operator in RUNNERS.items():
            await register(database, name, operator, key_of(name))

    async def _subscribe(self):
        self.receiver.answer("failing", 500)
        self.receiver.answer("gone", 410)
        self.held["receiver"], self.held["secrets"] = self.receiver.url, {}
        for path, kind in {
            "hook": "group.leader_changed",
            "failing": "run.superseded",
            "gone": "run.retracted",
        }.items():
            url = f"{self.receiver.url}/{path}"
            made = await self._post("/subscriptions", url=url, filter={"type": kind}, after=0)
            # An overlap would end, and the answers with it.
            rotation = f"/subscriptions/{made['id']}/rotate-secret"
            self.held["secrets"][path] = (await self._post(rotation, overlapSeconds=0))["secret"]

    async def _scrape(self):
        rows = {n: sol.row(n, n / 100) for n in range(1, 9)}
        rows[6] = sol.row(6, 0.05, "Zoë 张")
        rows[9], rows[10] = sol.row(9, 0.0001), sol.row(10, 0.0002)
        rows[11] = sol.row(11, 0.5, submission_mode="private")
        rows[12], rows[13] = sol.row(12, "fast"), sol.row(13, "faster")
        self.leaderboard.show(*rows.values())
        await self.system.scrape(self.leaderboard)
        rows[1] = sol.row(1, 0.015)
        rows[2] = sol.row(2, 0.02, is_disqualified=True, disqualification_reason="It cheats.")
        del rows[3]
        self.leaderboard.show(*rows.values())
        for _ in range(2):
            await self.system.scrape(self.leaderboard)
        self.held |= {"kernel": self.leaderboard.kernels[1], "rows": list(rows.values())}

    async def _import(self):
        """From a URL, since a path would be stored."""
        documents = imports.catalog(100, 200, r100={"retractedAt": "2026-08-02T00:00:00Z"})
        documents += [imports.DEFINITION, imports.SOLUTION, imports.trace()]
        documents.append(imports.trace(status="COMPILE_ERROR", correctness=None, performance=None))
        for author, source, milliseconds in (
            ("honest", HONEST, 0.005),
            ("boastful", f"{HONEST}  # boastful", 0.001),
            ("mistaken", WRONG, 0.004),
        ):
            bundle = bundle_json(source)
            claim = imports.trace(milliseconds, environment={"hardware": MACHINE.product})
            claim |= {"definition": "affine", "solution": author}
            documents += [bundle["definition"], claim | {"workload": bundle["workloads"][0]}]
            documents.append(bundle["solution"] | {"name": author, "author": author})
        self.held["file"] = "".join(f"{json.dumps(each)}\n" for each in documents)
        self.leaderboard.override("results.jsonl", Reply(self.held["file"].encode()))
        assert not (await imports.imported(f"{self.leaderboard.url}/results.jsonl"))["faults"]

    async def _rerun(self):
        reruns = Reruns(self.system, {})
        claims = {run["author"]: run["id"] for run in await self.system.runs()}
        cancelled = await reruns.ask(bundle=bundle_json(), hardware="B200")
        (await self.system.http.delete(f"/reruns/{cancelled['id']}")).raise_for_status()
        await reruns.send({"id": "no source", "run": (await self.system.run_of(5))["id"]})
        async with working("first"):
            for author in ("honest", "boastful", "mistaken"):
                await reruns.finish(run=claims[author])
        async with working("second"):
            await reruns.finish(run=claims["honest"])
        async with working("revoked"):
            await reruns.finish(bundle=bundle_json(f"{HONEST}  # withdrawn"))
        await kernelfeed("runners", "revoke", "revoked")

    async def _moderate(self):
        runs = {n: (await self.system.run_of(n))["id"] for n in (4, 5, 9)}
        await kernelfeed("retract", runs[4], "--reason", "Its author asked.")
        await kernelfeed("review", "accept", runs[9])
        await kernelfeed("erase", "--author", (await self.system.run_of(7))["author"], "--yes")
        said = {"body": "It took 51 µs here.", "evidenceUrl": "https://bench.example/log"}
        for kind, fields in {
            "attestations": {"type": "reproduced", "measuredNs": 51_000, "hardware": "B200"},
            "reports": {"reason": "wrong_result", "contact": "someone@bench.example"},
        }.items():
            await self._post(f"/runs/{runs[5]}/{kind}", **said, **fields)
            hidden = await self._post(f"/runs/{runs[5]}/{kind}", body="Spam.")
            (await self.system.http.delete(f"/{kind}/{hidden['id']}")).raise_for_status()

    async def _all_were_tried(self):
        hooks = await self.system.items("/subscriptions")
        return all(hook["pending"] or not hook["lag"] for hook in hooks)

    async def _post(self, path, **body):
        response = await self.system.http.post(path, json=body)
        assert response.is_success, response.text
        return response.json()
