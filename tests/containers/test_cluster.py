"""The chart against Kubernetes' own API server and controllers. There is no node, so no pod runs.

With `CRDS` set to a folder of KEDA's and the Prometheus operator's definitions, the chart's
resources for those are installed too.
"""

import json
import os
import secrets
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from kernelfeed_cli.deployment.secret_files import write_secrets
from kernelfeed_cli.embedded.processes import Process, free_port
from kernelfeed_cli.serving import SERVICES
from tests.support.certificates import self_signed
from tests.support.chart import CHART, EVERYTHING, LEAST
from tests.support.programs import run_program
from tests.support.waiting import wait_for

pytestmark = pytest.mark.timeout(600)

HOLDERS = ("setup", "services", "encryption", "scraper", "worker", "autoscaler")
KINDS = "all,ingresses,networkpolicies,poddisruptionbudgets"
CUSTOM_KINDS = "scaledobjects,triggerauthentications,podmonitors,prometheusrules"
WITHOUT_OPERATORS = (
    "--set=keda.enabled=false",
    "--set=monitoring.podMonitor=false",
    "--set-file=monitoring.rules=/dev/null",
)


def control_plane(folder):
    """The commands of its three programs, all on loopback, and an admin's kubeconfig."""
    self_signed(pem := folder / "server.pem")
    token, port = secrets.token_hex(16), free_port()
    etcd, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(pem)}
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (kubeconfig := folder / "kubeconfig").write_text(json.dumps(config))
    return kubeconfig, [
        f"etcd --data-dir={folder}/etcd --listen-client-urls={etcd} --advertise-client-urls={etcd}"
        f" --listen-peer-urls={peers} --unsafe-no-fsync",
        f"kube-apiserver --etcd-servers={etcd} --bind-address=127.0.0.1 --secure-port={port}"
        " --advertise-address=127.0.0.1 --endpoint-reconciler-type=none"
        f" --tls-cert-file={pem} --tls-private-key-file={pem} --token-auth-file={folder}/tokens.csv"
        f" --service-account-key-file={pem} --service-account-signing-key-file={pem}"
        " --service-account-issuer=test --service-cluster-ip-range=10.96.0.0/24"
        " --authorization-mode=RBAC",
        f"kube-controller-manager --kubeconfig={kubeconfig} --secure-port=0 --leader-elect=false"
        " --controllers=deployment,replicaset,job,serviceaccount,garbagecollector",
    ]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    run_program("kube-apiserver", "--version")
    kubeconfig, (*servers, controllers) = control_plane(folder)
    with ExitStack() as held:

        def start(line):
            name, *options = line.split()
            process = Process(name, [shutil.which(name), *options], folder / f"{name}.log")
            process.spawn()
            held.callback(process.child.wait)
            held.callback(process.send, signal.SIGKILL)

        patch = held.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("KUBECONFIG", str(kubeconfig))
        patch.setenv("KUBECACHEDIR", str(folder / "cache"))
        for line in servers:
            start(line)
        ready = ["kubectl", "get", "--raw=/readyz"]
        wait_for(lambda: subprocess.run(ready, capture_output=True).returncode == 0)
        start(controllers)
        yield


class Release:
    def __init__(self, folder, level):
        """In a namespace of its own, which enforces that level of Pod Security."""
        self.namespace = f"test-{secrets.token_hex(4)}"
        self.kubectl("create", "namespace", self.namespace)
        enforcing = f"pod-security.kubernetes.io/enforce={level}"
        self.kubectl("label", "namespace", self.namespace, enforcing)
        write_secrets(folder, "redis://redis:6379", "postgresql://kernelfeed@postgres/kernelfeed")
        for source in ("sol", "gpu-mode", "flashinfer"):
            (folder / f"scraper/{source}-token").write_text("a token")
        for holder in HOLDERS:
            files = f"--from-file={folder / holder}"
            self.kubectl("create", "secret", "generic", f"kernelfeed-{holder}", files)

    def kubectl(self, *arguments, **options):
        return run_program("kubectl", f"--namespace={self.namespace}", *arguments, **options)

    def get(self, kinds, *options):
        return json.loads(self.kubectl("get", kinds, "--output=json", *options))["items"]

    def helm(self, verb, *options):
        return run_program("helm", verb, "kernelfeed", f"--namespace={self.namespace}", *options)

    def manifest(self):
        return run_program("helm", "get", "manifest", "kernelfeed", f"--namespace={self.namespace}")

    def deploy(self, verb, *options):
        """Helm waits for its hook, whose pod we report as ended, as a node would."""
        before = self.images()
        with ThreadPoolExecutor() as pool:
            deploying = pool.submit(self.helm, verb, CHART, "--timeout=2m", *options)
            hook = "--selector=app.kubernetes.io/component=setup"
            waiting = (hook, "--field-selector=status.phase=Pending")
            found = wait_for(lambda: deploying.done() or self.get("pods", *waiting))
            assert not deploying.done(), deploying.result()
            self.check_secrets(found)
            assert self.images() == before
            ended = json.dumps({"status": {"phase": "Succeeded"}})
            name = found[0]["metadata"]["name"]
            self.kubectl("patch", "pod", name, "--subresource=status", f"--patch={ended}")
            return deploying.result()

    def images(self):
        specs = {component(d): d["spec"]["template"]["spec"] for d in self.get("deployments")}
        return {name: spec["containers"][0]["image"] for name, spec in specs.items()}

    def admitted(self, tag):
        """Pods of the chart's Deployments with that image, once each has one."""
        wanted = self.images().keys()

        def found():
            pods = [
                p for p in self.get("pods") if p["spec"]["containers"][0]["image"].endswith(tag)
            ]
            return {*map(component, pods)} >= wanted and pods

        self.check_secrets(pods := wait_for(found))
        return {component(pod): pod for pod in pods}

    def check_secrets(self, pods):
        """A node would not start a pod that names a key which is missing."""
        keys = {secret["metadata"]["name"]: secret["data"] for secret in self.get("secrets")}
        for pod in pods:
            for source in pod["spec"]["volumes"][0]["projected"]["sources"]:
                named = {item["key"] for item in source["secret"]["items"]}
                assert named <= keys[source["secret"]["name"]].keys()


def component(resource):
    return resource["metadata"]["labels"]["app.kubernetes.io/component"]


def test_the_services_are_admitted_at_the_restricted_level(cluster, tmp_path):
    release = Release(tmp_path, "restricted")
    assert "keys create admin" in release.deploy("install", *LEAST, "--set=image.tag=first")
    assert release.admitted(":first").keys() == {*SERVICES} - {"worker"}


def test_the_chart_installs_upgrades_and_is_removed_whole(cluster, tmp_path):
    release, kinds = Release(tmp_path, "privileged"), KINDS
    options = [*EVERYTHING, "--set=workerPools.cpu.hardware=cpu,workerPools.cpu.device=cpu"]
    if definitions := os.environ.get("CRDS"):
        release.kubectl("apply", "--server-side", f"--filename={definitions}")
        release.kubectl("wait", "--for=condition=Established", "--all", "crd")
        kinds += f",{CUSTOM_KINDS}"
    else:
        options += WITHOUT_OPERATORS
    for verb, tag in (("install", "first"), ("upgrade", "second")):
        release.deploy(verb, *options, f"--set=image.tag={tag},worker.image.tag={tag}")
        admitted = release.admitted(f":{tag}")
        assert admitted.keys() >= {"api", "worker-b200", "worker-h100", "worker-cpu"}
    # Otherwise a field that the server does not know is only warned of, and dropped.
    release.kubectl(
        "apply", "--dry-run=server", "--validate=strict", "--filename=-", input=release.manifest()
    )

    # Why a GPU's worker cannot do as a CPU's does, since NVIDIA rules out the user namespace.
    pod = admitted["worker-cpu"] | {"metadata": {"name": "with-the-hosts-users"}}
    del pod["spec"]["hostUsers"]
    refusal = release.kubectl("create", "--filename=-", input=json.dumps(pod), expect=1)
    assert "`hostUsers` must be false to use `Unmasked`" in refusal

    release.helm("uninstall")
    wait_for(lambda: release.get(kinds) == [])
    assert len(release.get("secrets")) == len(HOLDERS)
