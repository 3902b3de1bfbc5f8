"""Bundles of our own, and a harness to measure them with."""

import asyncio
import json
import os
import textwrap
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec

import pytest

from kernelfeed.examples import EXAMPLES
from kernelfeed.harness.harness import Harness
from kernelfeed.harness.sandbox.bubblewrap import find_program
from kernelfeed.problems.bundle import Bundle


def pytest_addoption(parser):
    parser.addoption(
        "--seeds", type=int, default=1, help="Runs of each case in tests/harness/cases."
    )


def example(problem, solution):
    folder = EXAMPLES / problem
    return Bundle(
        definition=json.loads((folder / "definition.json").read_text()),
        workloads=map(json.loads, (folder / "workload.jsonl").read_text().splitlines()),
        solution=json.loads((folder / f"solution_{solution}.json").read_text()),
    )


def bundle_of(source, *, reference="return x * 2 + 1", workloads=None, definition=None, **spec):
    """By default, `y = 2x + 1` on 4,096 floats. torch is imported for `source` and `reference`."""
    tensor = {"shape": ["n"], "dtype": "float32"}
    if "def run" not in reference:
        reference = f"def run(x):\n    {reference}"
    return Bundle(
        definition={
            "name": "affine",
            "axes": {"n": {"type": "var"}},
            "inputs": {"x": tensor},
            "outputs": {"y": tensor},
            "reference": "import torch\n" + textwrap.dedent(reference),
        }
        | (definition or {}),
        workloads=workloads or [{"axes": {"n": 4096}}],
        solution={
            "name": "under_test",
            "definition": "affine",
            "author": "tests",
            "spec": {
                "languages": ["pytorch"],
                "entry_point": "kernel.py::run",
                "destination_passing_style": False,
            }
            | spec,
            "sources": [
                {"path": "kernel.py", "content": "import torch\n" + textwrap.dedent(source)}
            ],
        },
    )


def statuses(measurement):
    return [case.status for case in measurement.cases]


def open_harness(device):
    """On a loop of its own, so that a fixture can outlive any one test's."""
    if find_spec("torch") is None:
        pytest.skip("needs torch")
    with closing(asyncio.new_event_loop()) as loop:
        return replace(loop.run_until_complete(Harness.open(device)), builds=None)


@pytest.fixture(scope="session")
def bubblewrap():
    """Put in KERNELFEED_BWRAP, where workers and commands that a test starts will find it too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERNELFEED_BWRAP", find_program(os.environ.get("KERNELFEED_BWRAP")))
        yield os.environ["KERNELFEED_BWRAP"]


@pytest.fixture(scope="session")
def cpu_harness(bubblewrap):
    return open_harness("cpu")
