"""One problem of our own, a row-wise softmax, written out in each format with three solutions."""

import json
import textwrap

RIGHT = "(x - x.amax(1, keepdim=True)).exp() / (x - x.amax(1, keepdim=True)).exp().sum(1, True)"
# `fragile` overflows on large values, unless there are only two rows.
SOLUTIONS = {
    "right": RIGHT,
    "wrong": "x.softmax(0)",
    "fragile": "x.softmax(1) if len(x) == 2 else x.exp() / x.exp().sum(1, True)",
}
DEFINITION = {
    "name": "row_softmax",
    "op_type": "softmax",
    "axes": {"rows": {"type": "var"}, "width": {"type": "const", "value": 32}},
    "inputs": {"x": {"shape": ["rows", "width"], "dtype": "float32"}},
    "outputs": {"y": {"shape": ["rows", "width"], "dtype": "float32"}},
    "reference": "def run(x):\n    return x.softmax(1)\n",
}
WORKLOAD = {"uuid": "only", "axes": {"rows": 16}, "inputs": {"x": {"type": "random"}}}
MODEL = """\
import torch

class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()

    def forward(self, x):
        return x.softmax(1)

rows = 16
width = rows * 2

def get_inputs():
    return [torch.randn(rows, width)]

def get_init_inputs():
    return [width]
"""
TASK = """\
files:
  - {"name": "submission.py", "source": "@SUBMISSION@"}
  - {"name": "closeness.py", "source": "../closeness.py"}
  - {"name": "reference.py", "source": "reference.py"}
lang: "py"
ranking_by: "geom"
tests:
  - {"rows": 2, "seed": 1}
  - {"rows": 2, "seed": 2, "values": "large"}
benchmarks:
  - {"rows": 16, "seed": 3}
"""
TASK_REFERENCE = """\
import torch
from closeness import is_close

def generate_input(rows, seed, values="usual"):
    x = torch.randn(rows, 32, generator=torch.Generator().manual_seed(seed))
    return x * 100 if values == "large" else x

def ref_kernel(data):
    return data.softmax(1)

def check_implementation(data, output):
    return is_close(output, ref_kernel(data)), "it is not the softmax"
"""
CLOSENESS = """\
def is_close(got, want):
    return got.shape == want.shape and got.allclose(want, rtol=1e-4, atol=1e-6)
"""


def write(folder, files):
    for path, content in files.items():
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            file.write_bytes(content)
        else:
            text = textwrap.dedent(content) if isinstance(content, str) else json.dumps(content)
            file.write_text(text)
    return folder


def _described(name, body, **spec):
    return {
        "name": name,
        "definition": DEFINITION["name"],
        "author": "tests",
        "spec": {"entry_point": "main.py::run", "destination_passing_style": False} | spec,
        "sources": [{"path": "main.py", "content": f"def run(x):\n    return {body}\n"}],
    }


def _sol_execbench(folder):
    files = {"definition.json": DEFINITION, "workload.jsonl": WORKLOAD}
    for name, body in SOLUTIONS.items():
        files[f"solution_{name}.json"] = _described(name, body, languages=["pytorch"])
    return write(folder, files)


def _flashinfer_bench(folder):
    files = {
        "definitions/softmax/row_softmax.json": DEFINITION,
        "workloads/softmax/row_softmax.jsonl": {"definition": "row_softmax", "workload": WORKLOAD},
    }
    for name, body in SOLUTIONS.items():
        files[f"solutions/softmax/{name}.json"] = _described(name, body, language="python")
    return write(folder, files)


def _kernelbench(folder):
    files = {"row_softmax.py": MODEL}
    for name, body in SOLUTIONS.items():
        files[f"{name}.py"] = f"""
            class ModelNew(Model):
                def forward(self, x):
                    return {body}
        """
    return write(folder, files) / "row_softmax.py"


def _gpu_mode(folder):
    files = {"task.yml": TASK, "reference.py": TASK_REFERENCE, "../closeness.py": CLOSENESS}
    for name, body in SOLUTIONS.items():
        files[f"{name}.py"] = f"def custom_kernel(x):\n    return {body}\n"
    return write(folder / "row_softmax_py", files)


WRITERS = {
    "sol-execbench": _sol_execbench,
    "flashinfer-bench": _flashinfer_bench,
    "gpu-mode": _gpu_mode,
    "kernelbench": _kernelbench,
}
