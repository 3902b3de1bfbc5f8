"""The worker's image with the privileges that the chart gives a GPU's pod, measuring on the CPU."""

import json

import pytest

from tests.containers.compose import engine
from tests.support.chart import EVERYTHING, pods, render
from tests.support.kernels import bundle_of

KERNEL = """
    print("STATUS", open("/proc/self/status").read().encode().hex())
    def run(x): return x * 2 + 1
"""
MEASURE = """
import asyncio, sys
from kernelfeed.harness.harness import Harness
from kernelfeed.problems.bundle import Bundle

async def main():
    harness = await Harness.open("cpu")
    print((await harness.measure(Bundle.model_validate_json(sys.argv[1]))).model_dump_json())

asyncio.run(main())
"""


@pytest.mark.timeout(600)
def test_the_sandbox_works_under_a_masked_proc_and_gives_a_kernel_no_privilege():
    pod = pods(render(*EVERYTHING))["worker-b200"]
    context = pod["securityContext"] | pod["containers"][0]["securityContext"]
    assert "procMount" not in context
    with engine() as client:
        container = client.containers.run(
            "kernelfeed-test-worker",
            [MEASURE, bundle_of(KERNEL).model_dump_json()],
            entrypoint=["python", "-c"],
            user=f"{context['runAsUser']}:{context['runAsGroup']}",
            cap_drop=context["capabilities"]["drop"],
            cap_add=context["capabilities"]["add"],
            read_only=context["readOnlyRootFilesystem"],
            security_opt=["seccomp=unconfined", "apparmor=unconfined"],
            tmpfs={"/tmp": "mode=1777"},
            network_mode="none",
            detach=True,
        )
        try:
            assert container.wait()["StatusCode"] == 0, container.logs().decode()
            measured = json.loads(container.logs(stderr=False))
        finally:
            container.remove(force=True)
    assert [case["status"] for case in measured["cases"]] == ["passed"]
    printed = bytes.fromhex(measured["log"].partition("STATUS ")[2].split()[0]).decode()
    status = dict(line.split(":\t") for line in printed.splitlines())
    assert "0" not in status["Uid"].split()
    assert {int(value, 16) for name, value in status.items() if name.startswith("Cap")} == {0}
