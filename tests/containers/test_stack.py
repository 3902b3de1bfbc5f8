"""docker-compose.yml at work, in real containers."""

import json
import re
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import httpx
import jsonschema
import pytest
import redis
from prometheus_client.parser import text_string_to_metric_families
from standardwebhooks import Webhook

from kernelfeed.examples import EXAMPLES
from kernelfeed_cli.serving import SERVICES
from tests.containers.compose import Compose
from tests.containers.stack import Stack, manual, services_of
from tests.support.imports import manifests
from tests.support.leaderboard import Leaderboard
from tests.support.programs import ROOT
from tests.support.reruns import bundle_json
from tests.support.sol import row
from tests.support.telemetry import queries, taking_posts
from tests.support.waiting import wait_for

pytestmark = pytest.mark.timeout(900)

ENDLESS = "import time\ntime.sleep(1e6)\ndef run(x): ..."


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with ExitStack() as held:
        compose = held.enter_context(Compose(tmp_path_factory.mktemp("stack")))
        compose.do("up --detach redis")
        host = compose.host_address()
        leaderboard = held.enter_context(Leaderboard(host))
        collector, exported = held.enter_context(taking_posts(host))
        receiver, delivered = held.enter_context(taking_posts(host))
        leaderboard.show(row(1000, 0.1), kernel=1000)
        compose.configure(
            OTEL_EXPORTER_OTLP_ENDPOINT=collector,
            OTEL_BSP_SCHEDULE_DELAY=200,
            KERNELFEED_SOURCES="sol-execbench",
            KERNELFEED_SOL_URL=leaderboard.url,
            KERNELFEED_SCRAPE_EVERY=1,
            KERNELFEED_REQUEST_INTERVAL=0,
            KERNELFEED_WEBHOOK_ALLOW=host,
        )
        compose.do("up --detach --wait")
        key = compose.read_secret("operator/api-key")
        made = held.enter_context(closing(Stack(compose, key, leaderboard, exported, delivered)))
        made.connect()
        webhook = {"url": receiver, "filter": {"type": "group.leader_changed"}, "after": 0}
        made.webhook_secret = made.post("/subscriptions", **webhook)["secret"]
        yield made
        # Neither Redis nor Postgres refused a service anything.
        assert not re.search(
            "(no permissions|permission denied).*", compose.do("logs"), re.IGNORECASE
        )


def ask_for(stack, solution):
    command = f"run --rm -T --volume {EXAMPLES}/rmsnorm:/kernel:ro cli rerun --bundle /kernel"
    return json.loads(stack.compose.do(f"{command} --solution {solution} --json"))["id"]


def test_an_import_is_ranked_and_announced_by_a_signed_webhook(stack, tmp_path):
    file = tmp_path / "results.jsonl"
    file.write_text("".join(f"{json.dumps(each)}\n" for each in manifests(123_456)))
    stack.compose.do(f"run --rm --volume {file}:/results.jsonl:ro cli import /results.jsonl --wait")
    headers, body = stack.delivery("123456")
    announced = Webhook(stack.webhook_secret).verify(body, dict(headers))["data"]["leader"]
    assert stack.http.get(f"/runs/{announced['id']}").json()["rank"] == 1


def test_the_workers_sandbox_verifies_a_right_kernel_and_no_wrong_one(stack):
    right, wrong = ask_for(stack, "fast"), ask_for(stack, "wrong")
    stack.rerun_when(right, verdict="measured", sandbox="bubblewrap")
    stack.rerun_when(wrong, state="finished")
    cases = stack.http.get(f"/reruns/{wrong}").json()["cases"]
    assert {case["status"] for case in cases} == {"incorrect_numerical"}
    (run, *_) = stack.http.get(f"/reruns/{right}").json()["runs"]
    assert stack.http.get(f"/runs/{run}").json()["evidence"] == "verified"


def test_the_worker_has_the_torch_and_triton_that_the_tests_have(stack):
    pins = re.findall(
        r"^(?:torch|triton)==.*", (ROOT / "constraints.txt").read_text(), re.MULTILINE
    )
    installed = re.sub(r"\+.*", "", stack.compose.do("exec -T worker pip freeze")).split()
    assert len(pins) == 2
    assert set(pins) <= set(installed)
    rerun_id = ask_for(stack, "triton")
    stack.rerun_when(rerun_id, state="finished")
    cases = stack.http.get(f"/reruns/{rerun_id}").json()["cases"]
    assert {case["status"] for case in cases} == {"passed"}


def test_no_service_is_a_superuser(stack):
    stack.new_leader(1005)
    sessions = (
        "SELECT DISTINCT usename, usesuper FROM pg_stat_activity JOIN pg_user USING (usename)"
        " WHERE application_name = 'kernelfeed'"
    )
    found = stack.compose.do(f'exec -T postgres psql --username=kernelfeed -Atc "{sessions}"')
    assert found.split() == ["kernelfeed_services|f"]


def test_it_loads_the_sample_and_completes_a_rerun_in_one_trace(stack):
    assert wait_for(lambda: stack.items("/runs", author="KernelOpt"))
    wait_for(stack.idle)
    assert "KernelOpt" in stack.compose.do("run --rm cli runs --author KernelOpt")
    rerun_id = stack.post("/reruns", bundle=bundle_json())["id"]
    stack.rerun_when(rerun_id, verdict="measured")

    def announced():
        events = stack.items("/events", type="rerun.finished")
        return [event for event in events if event["data"]["rerun"]["id"] == rerun_id]

    (finished,) = wait_for(announced)
    paths = stack.trace(finished["traceparent"], "give verdict", "process kernelfeed:raw", "rank")
    verdict = paths["give verdict"]
    assert verdict[0].name == "POST /api/v1/reruns"
    assert services_of(verdict) == ["api", "worker", "scheduler"]
    assert verdict[0].trace in stack.compose.log("worker")

    document = stack.http.get(stack.http.base_url.join("/asyncapi.json")).json()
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
    compose, host = stack.compose, f"@{stack.compose.address('redis')}:"
    requester, subscriber = (
        redis.from_url(compose.read_secret(f"operator/{user}-redis-url").replace("@redis:", host))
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
    labels = {}
    for name in SERVICES:
        scrape = httpx.get(f"http://{stack.compose.address(name)}:9464/metrics").text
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
    urls = compose.do("run --rm -T --entrypoint grep secrets -rh :// /secrets").split()
    passwords = {urlsplit(url).password for url in urls}
    assert len(passwords) == 7
    keys = (stack.key, stack.webhook_secret, compose.read_secret("encryption/encryption-key"))
    told = compose.do("logs") + "".join(body.decode("latin-1") for _, body in stack.exported)
    assert not [secret for secret in (*passwords, *keys) if secret in told]
    held = {
        n: set(compose.do(f"exec -T {n} find /secrets -type f -printf '%f '").split())
        for n in SERVICES
    }
    database = {"redis-url", "database-url"}
    assert held == {
        "scraper": {"redis-url"},
        "worker": {"redis-url", "runner-key"},
        **dict.fromkeys(("normalizer", "ranker", "scheduler"), database),
        **dict.fromkeys(("notifier", "api"), database | {"encryption-key"}),
    }


def test_a_restart_under_load_stops_each_service_in_time_and_loses_nothing(stack):
    compose, kernels = stack.compose, range(2000, 2030)
    rerun_id = stack.post("/reruns", bundle=bundle_json(ENDLESS))["id"]
    stack.rerun_when(rerun_id, state="running")
    for kernel in kernels:
        rows = (row(kernel * 100 + n, 0.01 + n / 1000, f"load-{n}") for n in range(100))
        stack.leaderboard.show(*rows, kernel=kernel)
    with stack.http.stream("GET", "/events/stream"):
        wait_for(lambda: stack.items("/runs", author="load-0"))
        compose.do(f"stop {' '.join(SERVICES)}")
    codes = {name: compose.container(name).attrs["State"]["ExitCode"] for name in SERVICES}
    assert codes == dict.fromkeys(SERVICES, 0)

    # Every container is new. `down` would also take the network on which the stand-ins listen.
    compose.do("rm --stop --force")
    compose.do("up --detach --wait")
    stack.connect()
    http = stack.http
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
    compose.do("run --rm cli check")
    for kernel in kernels:
        del stack.leaderboard.kernels[kernel]


def test_the_manuals_backup_restores_into_an_empty_installation(stack):
    stack.new_leader(1004)
    stack.compose.do("stop scraper")
    wait_for(stack.idle)
    events, runs = stack.items("/events"), stack.items("/runs")
    stack.compose.follow(manual("Backup"))
    stack.compose.do("up --detach --wait --no-deps scraper")

    with Compose(stack.compose.folder) as restored, closing(Stack(restored, stack.key)) as again:
        restored.configure(KERNELFEED_WEBHOOK_ALLOW=stack.compose.host_address())
        restored.follow(manual("Restore"))
        again.connect()
        (marker, *_) = wait_for(lambda: again.items("/events", after=len(events)))
        assert marker["type"] == "kernelfeed.catalog.restored"
        assert (again.items("/events")[: len(events)], again.items("/runs")) == (events, runs)
        again.rerun_when(again.post("/reruns", bundle=bundle_json())["id"], verdict="measured")
        (webhook,) = again.items("/subscriptions")
        headers, body = stack.delivery(
            again.post(f"/subscriptions/{webhook['id']}/test")["eventId"]
        )
        Webhook(stack.webhook_secret).verify(body, dict(headers))
