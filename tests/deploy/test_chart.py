"""The Helm chart, as far as it can be checked without a cluster."""

import json
import re
import warnings

import pytest

from kernelfeed.catalog.gpus import hardware_slug
from kernelfeed.reruns.messages import jobs_stream
from kernelfeed.reruns.routing import Machine, route_to, serves
from kernelfeed.sources.messages import RAW
from kernelfeed_cli.serving import SERVICES
from tests.support.chart import CHART, EVERYTHING, LEAST, pods, render
from tests.support.programs import ROOT, run_program

OTHERS = ("keda.sh/v1alpha1", "monitoring.coreos.com/v1")


@pytest.mark.parametrize("options", [LEAST, EVERYTHING], ids=["least", "everything"])
def test_the_chart_lints_and_is_valid_kubernetes(options):
    import kubernetes_validate

    run_program("helm", "lint", "--strict", CHART, "--kube-version=1.33.0", *options)
    for found in render(*options).values():
        if found["apiVersion"] not in OTHERS:
            with warnings.catch_warnings(category=DeprecationWarning, action="ignore"):
                kubernetes_validate.validate(found, "1.33", strict=True)


def test_every_service_runs_confined_with_probes_and_limits():
    found = pods(render(*EVERYTHING))
    assert found.pop("setup")["containers"][0]["args"] == ["setup", "--no-sample"]
    assert {pod["containers"][0]["args"][1] for pod in found.values()} == {*SERVICES, "worker"}
    for name, pod in found.items():
        (container,) = pod["containers"]
        assert {"startupProbe", "livenessProbe", "readinessProbe"} <= container.keys()
        assert container["resources"]["limits"]["memory"]
        context = pod["securityContext"] | container["securityContext"]
        assert context["capabilities"].pop("drop") == ["ALL"]
        # `containers/test_gpu_pool.py` runs a worker with what a GPU's is given.
        is_plain = context["runAsNonRoot"] and not context["capabilities"]
        assert is_plain != name.startswith("worker")
        variables = {variable["name"]: variable["value"] for variable in container["env"]}
        assert variables["KERNELFEED_STREAM_MAX_BYTES"] == "16777216"
        secrets = [source["secret"] for source in pod["volumes"][0]["projected"]["sources"]]
        mounted = {f"/secrets/{item['path']}" for secret in secrets for item in secret["items"]}
        assert {path for name, path in variables.items() if name.endswith("_FILE")} == mounted


def test_workers_and_the_scraper_have_no_credentials_for_postgres_and_no_way_to_it():
    rendered = render(*EVERYTHING)
    for name, pod in pods(rendered).items():
        trusted = name not in ("scraper", "worker-b200", "worker-h100")
        egress = rendered["NetworkPolicy", name]["spec"]["egress"]
        assert ("database" in json.dumps(pod).lower()) == trusted
        assert ("kernelfeed-services" in json.dumps(pod)) == trusted
        assert ("kernelfeed-setup" in json.dumps(pod)) == (name == "setup")
        assert ("encryption" in json.dumps(pod)) == (name in ("setup", "api", "notifier"))
        assert ("5432" in json.dumps(egress)) == trusted
        if name.startswith("worker"):
            assert [rule["ports"][0]["port"] for rule in egress] == [53, 6379, 4318]


def test_the_scraper_can_be_given_every_token_that_a_source_takes():
    variables = {
        each["name"] for each in pods(render(*EVERYTHING))["scraper"]["containers"][0]["env"]
    }
    tokens = re.findall(r"`(KERNELFEED_\w+_TOKEN)`", (ROOT / "docs/settings.md").read_text())
    assert {name for name in variables if "TOKEN" in name} == {f"{name}_FILE" for name in tokens}


@pytest.mark.parametrize("emptied", [(), ("redis.to", "dns.to", "collector.to", "metrics.from")])
def test_no_port_of_a_worker_is_open_to_any_address(emptied):
    pool = ("--set=workerPools.a.hardware=B200", "--set=worker.image.repository=example/worker")
    traced = "--set=env.OTEL_EXPORTER_OTLP_ENDPOINT=http://collector:4318"
    lists = [f"--set-json=networkPolicy.{name}=[]" for name in emptied]
    policy = render(*LEAST, *pool, traced, *lists)["NetworkPolicy", "worker-a"]["spec"]
    rules = [*(policy["ingress"] or ()), *(policy["egress"] or ())]
    assert (policy["policyTypes"], len(rules)) == (["Ingress", "Egress"], 4 - len(emptied))
    for rule in rules:
        peers = rule.get("to") or rule.get("from")
        assert peers
        assert all("ipBlock" not in p and p.get("namespaceSelector") != {} for p in peers)


def test_only_a_pool_without_a_gpu_has_a_user_namespace():
    found = pods(render(*EVERYTHING, "--set=workerPools.b200.device=cpu"))
    cpu, gpu = found["worker-b200"], found["worker-h100"]
    assert (cpu["hostUsers"], gpu.get("hostUsers")) == (False, None)
    assert cpu["containers"][0]["securityContext"]["capabilities"] == {"drop": ["ALL"]}


@pytest.mark.parametrize(
    "product", ["NVIDIA B200", "NVIDIA H100 80GB HBM3", "NVIDIA A100-SXM4-40GB"]
)
def test_a_pool_at_zero_wakes_for_exactly_the_reruns_that_it_can_take(product):
    rendered = render(*EVERYTHING, f"--set=workerPools.b200.hardware={product}")
    scaled = rendered["ScaledObject", "worker-b200"]["spec"]
    assert scaled["minReplicaCount"] == 0
    assert "replicas" not in rendered["Deployment", "worker-b200"]["spec"]
    watched = {trigger["metadata"]["stream"] for trigger in scaled["triggers"]}
    for asked in (None, product, "gpu", "cuda", "cpu", "b200", "h100", "A100", "NVIDIA H100 PCIe"):
        route = route_to(asked)
        takes = serves(Machine(hardware_slug(product), gpu=True), route)
        assert (jobs_stream(route).name in watched) == takes, asked
    assert ":any" not in json.dumps(rendered["ScaledObject", "worker-h100"])
    assert RAW.name in json.dumps(rendered["ScaledObject", "normalizer"])


def test_a_pool_overrides_the_defaults_without_changing_another_pool():
    pool = "--set=workerPools.b200"
    options = (f"{pool}.device=cpu", f"{pool}.sandbox=none", f"{pool}.replicas=0")
    rendered = render(*EVERYTHING, "--set=keda.enabled=false", *options)
    changed, other = (rendered["Deployment", f"worker-{name}"] for name in ("b200", "h100"))
    assert (changed["spec"]["replicas"], other["spec"]["replicas"]) == (0, 1)
    for mark in ('"nvidia.com/gpu": 1', "Unconfined"):
        assert (mark in json.dumps(changed), mark in json.dumps(other)) == (False, True)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ((), "repository"),
        ((*LEAST, "--set=workerPool.a.hardware=B200"), "workerPool"),
        ((*LEAST, "--set=workerPools.a.replicas=1"), "hardware"),
        ((*LEAST, "--set=workerPools.a.hardware=B200"), "worker.image.repository"),
        ((*LEAST, "--set=keda.enabled=true"), "keda.redis.address"),
        ((*LEAST, "--set=env.KERNELFEED_DATABASE_URL=postgresql://db"), "belongs in a secret"),
        ((*LEAST, "--set=env.KERNELFEED_GPU_MODE_TOKEN=word"), "belongs in a secret"),
    ],
)
def test_values_that_cannot_work_are_refused_by_name(options, said):
    assert said in run_program(
        "helm", "template", CHART, "--kube-version=1.33.0", *options, expect=1
    )


def test_the_setup_hooks_network_policy_is_there_before_it_runs():
    rendered = render(*LEAST)
    job, policy = (rendered[kind, "setup"]["metadata"] for kind in ("Job", "NetworkPolicy"))
    assert policy["annotations"] == job["annotations"] | {"helm.sh/hook-weight": "-1"}


def test_more_normalizers_than_kedas_limit_raise_that_limit():
    rendered = render(*EVERYTHING, "--set=services.normalizer.replicas=6")
    scaled = rendered["ScaledObject", "normalizer"]["spec"]
    assert (scaled["minReplicaCount"], scaled["maxReplicaCount"]) == (6, 6)
