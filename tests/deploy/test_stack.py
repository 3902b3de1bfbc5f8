"""docker-compose.yml at work, with each container as a process."""

import json
import os
import re
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import jsonschema
import pytest
import redis
from prometheus_client.parser import text_string_to_metric_families

from tests.support.compose import Compose, wait_for
from tests.support.leaderboard import Leaderboard
from tests.support.programs import ROOT
from tests.support.reruns import bundle_json
from tests.support.sol import row
from tests.support.telemetry import ancestry, queries, spans_in, taking_posts

pytest.importorskip("torch", reason="the worker needs it")
# Its tests share one stack, which each worker that took one of them would have to start.
pytestmark = pytest.mark.xdist_group("stack")

ENDLESS = "import time\ntime.sleep(1e6)\ndef run(x): ..."


@dataclass
class Stack:
    compose: Compose
    http: httpx.Client
    leaderboard: Leaderboard
    exported: list
    delivered: list
    webhook_secret: str

    def items(self, path, **query):
        page = self.http.get(path, params={"limit": 500} | query).raise_for_status().json()
        more = page["nextCursor"] and self.items(path, **query | {"cursor": page["nextCursor"]})
        return page["items"] + (more or [])

    def idle(self):
        return self.http.get("/status").json()["idle"]

    def ask(self, bundle):
        return self.http.post("/reruns", json={"bundle": bundle}).raise_for_status().json()["id"]

    def rerun_when(self, rerun_id, **wanted):
        path = f"/reruns/{rerun_id}"
        wait_for(lambda: wanted.items() <= self.http.get(path).json().items())

    def trace(self, traceparent, *awaited):
        """For each span that is connected to the trace's root, by name, the spans that lead to it.

        A span that links to the trace counts too: it worked on a batch.
        """

        def paths():
            spans, found = spans_in(self.exported), {}
            for span in spans.values():
                for start in (span, *(spans[link] for link in span.links if link in spans)):
                    if start.trace == traceparent.split("-")[1] and (
                        path := ancestry(start, spans)
                    ):
                        found[span.name] = path if start is span else [*path, span]
            return found if found.keys() >= set(awaited) else None

        return wait_for(paths)

    def new_leader(self, kernel):
        """Have the scraper find one, and give the headers of the webhook that announces it."""
        self.leaderboard.show(row(kernel, 0.1, f"leader-{kernel}"), kernel=kernel)
        mark = f'"leader-{kernel}"'.encode()
        return wait_for(lambda: [headers for headers, body in self.delivered if mark in body])[0]


def services_of(path):
    return [service for service, _ in groupby(span.service for span in path)]


@pytest.fixture(scope="module")
def stack(tmp_path_factory, servers, bubblewrap):
    with ExitStack() as held:
        patch = held.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("PATH", f"{os.environ['PATH']}:{Path(bubblewrap).parent}")
        leaderboard = held.enter_context(Leaderboard())
        collector, exported = held.enter_context(taking_posts())
        receiver, delivered = held.enter_context(taking_posts())
        env_file = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector,
            "OTEL_BSP_SCHEDULE_DELAY": "200",
            "KERNELFEED_SOURCES": "sol-execbench",
            "KERNELFEED_SOL_URL": leaderboard.url,
            "KERNELFEED_SCRAPE_EVERY": "1",
            "KERNELFEED_REQUEST_INTERVAL": "0",
            "KERNELFEED_RECLAIM_AFTER": "4",
            "KERNELFEED_WEBHOOK_ALLOW": "127.0.0.1",
        }
        leaderboard.show(row(1000, 0.1), kernel=1000)
        compose = held.enter_context(Compose(tmp_path_factory.mktemp("stack"), servers, **env_file))
        compose.up()
        http = held.enter_context(compose.http())
        webhook = {"url": receiver, "filter": {"type": "group.leader_changed"}, "after": 0}
        secret = http.post("/subscriptions", json=webhook).raise_for_status().json()["secret"]
        yield Stack(compose, http, leaderboard, exported, delivered, secret)
        for name in compose.serving:
            assert "permissions" not in compose.log(name), f"Redis refused the {name} something"


def test_it_loads_the_sample_and_completes_a_rerun_in_one_trace(stack):
    assert wait_for(lambda: stack.items("/runs", author="KernelOpt"))
    wait_for(stack.idle)
    assert "KernelOpt" in stack.compose.run("cli", "runs", "--author", "KernelOpt")
    stack.rerun_when(rerun_id := stack.ask(bundle_json()), verdict="measured")

    def announced():
        events = stack.items("/events", type="rerun.finished")
        return [event for event in events if event["data"]["rerun"]["id"] == rerun_id]

    (finished,) = wait_for(announced)
    paths = stack.trace(finished["traceparent"], "give verdict", "process kernelfeed:raw", "rank")
    verdict = paths["give verdict"]
    assert verdict[0].name == "POST /api/v1/reruns"
    assert services_of(verdict) == ["api", "worker", "scheduler"]
    assert verdict[0].trace in stack.compose.log("worker")

    document = stack.http.get(f"{stack.compose.url}/asyncapi.json").json()
    for event in stack.items("/events"):
        payload = document["channels"]["events"]["messages"][event["type"]]["payload"]
        jsonschema.Draft7Validator(payload | {"components": document["components"]}).validate(event)


def test_one_trace_follows_a_record_from_fetch_to_webhook(stack):
    steps = {
        "process kernelfeed:raw": "normalizer",
        "rank": "ranker",
        "sequence": "notifier",
        "webhook": "notifier",
    }
    paths = stack.trace(stack.new_leader(1001)["traceparent"], *steps)
    for name, service in steps.items():
        assert (paths[name][0].service, paths[name][-1].service) == ("scraper", service)
    assert len({span.trace for span in paths["webhook"]}) == 1


def test_a_requester_asks_and_a_subscriber_hears_the_answer(stack):
    requester, subscriber = (
        redis.Redis.from_url(stack.compose.read("cli", f"/secrets/operator/{user}-redis-url"))
        for user in ("requester", "subscriber")
    )
    run = wait_for(lambda: stack.items("/runs", source="sol-execbench"))[0]
    subscriber.xgroup_create("kernelfeed:events", "mine", "$", mkstream=True)
    requester.xadd("kernelfeed:rerun-requests", {"json": json.dumps({"id": "r", "run": run["id"]})})

    def answer():
        for _, entries in subscriber.xreadgroup("mine", "me", {"kernelfeed:events": ">"}, 1):
            ((entry_id, fields),) = entries
            assert subscriber.xack("kernelfeed:events", "mine", entry_id) == 1
            return json.loads(fields[b"json"])["data"].get("rerun")

    rerun = wait_for(answer)
    assert (rerun["requestId"], rerun["code"]) == ("r", "NO_SOURCE")


def test_every_metric_and_label_of_the_dashboard_and_the_alerts_is_exported(stack):
    stack.new_leader(1002)
    wait_for(lambda: any(s["lastSuccessAt"] for s in stack.http.get("/status").json()["sources"]))
    wait_for(lambda: stack.compose.is_healthy("scraper"))
    labels = {}
    for name in stack.compose.serving:
        scrape = httpx.get(f"http://127.0.0.1:{stack.compose.probe_ports[name]}/metrics").text
        for family in text_string_to_metric_families(scrape):
            for sample in family.samples:
                # Prometheus adds these two.
                labels.setdefault(sample.name, {"job", "service"}).update(sample.labels)
    for query in queries():
        used = re.findall(r"\b(?:kernelfeed|process|http_server)_\w+", query)
        assert used
        assert set(used) <= labels.keys(), query
        named = re.findall(r"(\w+)(?:=~|!=|=)\"", query)
        named += ", ".join(re.findall(r"by \((.*?)\)", query)).replace(",", "").split()
        assert all(set(named) <= labels[metric] for metric in used), query


def test_no_secret_reaches_a_log_a_trace_or_a_container_that_has_no_use_for_it(stack):
    compose = stack.compose
    stack.trace(stack.new_leader(1003)["traceparent"], "webhook")
    texts = [file.read_text() for file in compose.visible_files("secrets")]
    passwords = {urlsplit(text).password for text in texts if "://" in text}
    assert len(passwords) == 7
    told = "".join(compose.log(name) for name in compose.serving)
    told += "".join(body.decode("latin-1") for _, body in stack.exported)
    key = compose.read("cli", "/secrets/operator/api-key")
    assert not [secret for secret in (*passwords, key, stack.webhook_secret) if secret in told]
    assert {file.name for file in compose.visible_files("worker")} == {"redis-url", "runner-key"}
    assert {file.name for file in compose.visible_files("scraper")} == {"redis-url"}


def test_sigterm_under_load_stops_each_service_in_time_and_loses_nothing(stack):
    compose, http, kernels = stack.compose, stack.http, range(2000, 2030)
    stack.rerun_when(rerun_id := stack.ask(bundle_json(ENDLESS)), state="running")
    for kernel in kernels:
        rows = (row(kernel * 100 + n, 0.01 + n / 1000, f"load-{n}") for n in range(100))
        stack.leaderboard.show(*rows, kernel=kernel)
    with http.stream("GET", "/events/stream"):
        wait_for(lambda: stack.items("/runs", author="load-0"))
        assert compose.stop(*compose.serving) == dict.fromkeys(compose.serving, 0)

    compose.up()
    stack.rerun_when(rerun_id, state="running", attempts=2)
    http.delete(f"/reruns/{rerun_id}").raise_for_status()
    wait_for(lambda: len(stack.items("/runs", author="load-99")) == len(kernels) and stack.idle())
    events, runs = stack.items("/events"), stack.items("/runs")
    assert sum(run["author"].startswith("load-") for run in runs) == 100 * len(kernels)
    assert [int(event["sequence"]) for event in events] == list(range(1, len(events) + 1))
    published = [e["subject"] for e in events if e["type"] == "kernelfeed.run.published"]
    assert sorted(published) == sorted(run["id"] for run in runs)
    leaders = {e["id"] for e in events if e["type"] == "kernelfeed.group.leader_changed"}
    wait_for(lambda: leaders <= {headers["webhook-id"] for headers, _ in stack.delivered})
    assert http.get("/status").json()["counts"]["deadLetters"] == 0
    compose.run("cli", "check")
    for kernel in kernels:
        del stack.leaderboard.kernels[kernel]


def test_the_manuals_backup_restores_into_an_empty_installation(
    stack, servers, tmp_path, monkeypatch
):
    manual = (ROOT / "docs/operations.md").read_text()
    backup, restore = (
        re.search(rf"^## {title}\n.*?```sh\n(.*?)```", manual, re.DOTALL | re.MULTILINE)[1]
        for title in ("Backup", "Restore")
    )
    monkeypatch.chdir(tmp_path)
    stack.new_leader(1004)
    stack.compose.stop("scraper")
    wait_for(stack.idle)
    events, runs = stack.items("/events"), stack.items("/runs")
    stack.compose.follow(backup)
    stack.compose.start("scraper")

    with Compose(tmp_path, servers) as restored, httpx.Client() as http:
        restored.follow(restore)
        # With the old installation's key.
        http.base_url, http.headers = f"{restored.url}/api/v1", stack.http.headers
        again = Stack(restored, http, None, [], [], "")
        assert (again.items("/events"), again.items("/runs")) == (events, runs)
        assert len(again.items("/subscriptions")) == 1
        rerun_id = again.ask(bundle_json())
        started = wait_for(lambda: again.items("/events", after=len(events))[1:])[0]
        assert (started["type"], started["subject"]) == ("kernelfeed.rerun.started", rerun_id)
        assert int(started["sequence"]) == len(events) + 2
