import base64
import json

import numpy as np
import pytest
import safetensors.numpy

from kernelfeed.catalog import bundle_files
from kernelfeed.errors import TooLargeError
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.problems import stored_inputs
from kernelfeed.problems.folders import read_bundle
from kernelfeed.reruns.requests import read_request
from tests.support.commands import kernelfeed
from tests.support.problems import write
from tests.support.reruns import bundle_json

ORDER = safetensors.numpy.save({"order": np.array([3, 1, 2, 0], np.int32)})
GATHER = {
    "name": "gather",
    "axes": {"n": {"type": "var"}},
    "inputs": {"x": {"shape": ["n"], "dtype": "float32"}, "at": {"shape": ["n"], "dtype": "int32"}},
    "outputs": {"y": {"shape": ["n"], "dtype": "float32"}},
    "reference": "def run(x, at):\n    return x[at]",
}
WORKLOAD = {
    "axes": {"n": 4},
    "inputs": {"at": {"type": "safetensors", "path": "blob/at.safetensors", "tensor_key": "order"}},
}


@pytest.fixture
def problem(tmp_path):
    # It would pass only on the stored values, and only if each call gets them afresh.
    solution = "def run(x, at):\n    assert at.tolist() == [3, 1, 2, 0]\n    return x[at.sub_(4)]"
    files = {"definition.json": GATHER, "workload.jsonl": WORKLOAD, "solution.py": solution}
    return write(tmp_path / "problem", files | {"blob/at.safetensors": ORDER})


async def test_they_reach_the_worker_and_stay_with_the_run_and_its_readers(
    cpu_harness, reruns, problem, tmp_path
):
    await reruns.start_worker(cpu_harness)
    (case,) = (await kernelfeed("rerun", "--bundle", problem, "--wait", "--json")).json()["cases"]
    await reruns.system.idle()
    address, http = f"/artifacts/{digest_bytes(ORDER)}", reruns.system.http
    assert (await http.get(address)).status_code == 404

    # To name another's file is not to have sent it.
    surplus = {"z": {"type": "safetensors", "digest": digest_bytes(ORDER)}}
    naming = bundle_json(workloads=[{"axes": {"n": 4}, "inputs": surplus}])
    await http.delete(
        f"/reruns/{(await reruns.ask(bundle=naming, shareCode=True, hardware='B200'))['id']}",
        headers=reruns.headers,
    )
    assert (await http.get(address)).status_code == 404

    again = await reruns.finish(run=case["run"], shareCode=True)
    assert [each["status"] for each in again["cases"]] == ["passed"]
    assert (await http.get(address)).content == ORDER
    await kernelfeed("export", tmp_path / "all.jsonl")
    assert bundle_files.MEDIA_TYPE in (tmp_path / "all.jsonl").read_text()


def test_the_size_of_stored_inputs(problem):
    def request(*sizes):
        files = {
            f"sha256:{n:064}": base64.b64encode(bytes(s)).decode() for n, s in enumerate(sizes)
        }
        return read_request(json.dumps({"bundle": bundle_json() | {"files": files}}).encode())

    one, most = stored_inputs.MAX_SENT_FILE_BYTES, stored_inputs.MAX_SENT_BYTES
    assert sum(map(len, request(one, most - one).bundle.files.values())) == most
    for sizes in ((one + 3,), (one, most - one, 9)):
        with pytest.raises(TooLargeError, match="at most 32 MiB, and 16 MiB in one file"):
            request(*sizes)
    with (problem / "blob/at.safetensors").open("ab") as file:
        file.truncate(stored_inputs.MAX_STORED_BYTES + 1)
    with pytest.raises(TooLargeError, match="at most 512 MiB"):
        read_bundle(problem)
