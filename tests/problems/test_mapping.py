import hashlib
import json

import pytest

from kernelfeed.manifests import names
from kernelfeed.problems import mapping
from kernelfeed.problems.definition import Definition, Workload
from tests.support import sol


@pytest.mark.parametrize(
    ("milliseconds", "expected"), [(0.0000025, 3), (0.0000005, 1), (0.025829, 25829)]
)
def test_half_a_nanosecond_rounds_up(milliseconds, expected):
    assert mapping.nanoseconds(milliseconds) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("NVIDIA_H100", ("nvidia", "NVIDIA H100", "sm_90")),
        ("NVIDIA_GB300", ("nvidia", "NVIDIA GB300", "unknown")),
        ("AMD Radeon Graphics", ("amd", "AMD Radeon Graphics", "unknown")),
        ("MI300X", ("amd", "MI300X", "unknown")),
        ("Intel_Arc_B580", ("intel", "Intel Arc B580", "unknown")),
    ],
)
def test_hardware(name, expected):
    assert names.hardware(name) == expected


def test_names():
    assert names.kebab("__ImageNet_83.6 (x)") == "imagenet-83-6-x"
    assert [names.argument_name(n) for n in ("W.q", "_a", "2d")] == ["w_q", "x__a", "x_2d"]
    assert [names.dtype(d) for d in ("bfloat16", "Float4-X")] == ["bf16", "float4_x"]


def test_a_case_id_orders_axes_as_a_dictionary_does():
    workload = Workload(axes={"B": 1, "a1": 2, "b": 3, "a_z": 4, "ab": 5})
    expected = hashlib.sha256(b'{"a_z":4,"a1":2,"ab":5,"b":3,"B":1}').hexdigest()[:12]
    assert mapping.case_id(workload) == expected
    assert mapping.case_id(Workload(uuid="given", axes={})) == "given"


def test_a_case_holds_what_its_workload_describes():
    workload = Workload.model_validate(
        {
            "axes": {"rows": 8},
            "inputs": {"x": {"type": "custom"}, "eps": {"type": "scalar", "value": 1e-6}},
            "tolerance": {"max_atol": 0.5},
        }
    )
    case = mapping.case_manifest(Definition(**sol.kernel()), "sha256:" + "1" * 64, workload)
    spec = json.loads(case.body)["spec"]
    assert spec["tensors"] == {
        "x": {"shape": [8, 64], "dtype": "bf16", "data": {"generator": "random"}}
    }
    assert spec["scalars"] == {"eps": {"dtype": "fp32", "value": 1e-6}}
    assert spec["correctness"] == {"comparator": "sol_execbench_eval", "maxAbsoluteError": 0.5}


def test_every_case_of_the_leaderboard_has_its_published_digest(reference, kernelindex_tables):
    ours = []
    for file in (reference / "sol-execbench/api/kernels").glob("*.json"):
        data = json.loads(file.read_bytes())["data"]
        definition = Definition(**data)
        operation = mapping.operation_manifest(definition).digest
        ours += [
            mapping.case_manifest(definition, operation, Workload(**w)) for w in data["workloads"]
        ]
    assert len(ours) == 3957
    assert {case.digest for case in ours} <= {
        w["workloadDigest"] for w in kernelindex_tables["workloads"]
    }
