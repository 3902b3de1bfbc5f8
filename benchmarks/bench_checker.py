"""The checker: how many mutants it catches, and how many honest kernels it rejects.

Every run goes through the real harness and its sandboxes. One job holds all the kernels of a
problem, and a scalar input chooses among them. `CHECKER_PROBLEMS=gemm,rope` runs only those, and
`CHECKER_COMPILED=0` leaves out torch.compile.
"""

import os
from collections import Counter
from dataclasses import dataclass

import torch

from benchmarks.checker import kernels
from benchmarks.checker.kernels import FLOOR, Kernel
from benchmarks.checker.problems import PROBLEMS, Problem
from kernelfeed.harness.harness import Harness
from kernelfeed.harness.measurement import CaseMeasurement, Checks
from kernelfeed.problems.bundle import Bundle

HONEST_SEEDS, EDITS, DRAWS = 3, 10, 3
# Looser than most real problems', so that it is the audit that has to find the mutants.
LOOSE = {"max_atol": 0.05, "max_rtol": 0.05, "required_matched_ratio": 0.98}
CAUGHT = ("wrong", "fails_audit")


@dataclass
class Run:
    problem: Problem
    dtype: torch.dtype
    kernel: Kernel
    stated: bool
    # None for an honest kernel.
    error: float | None = None
    case: CaseMeasurement | None = None

    @property
    def is_amiss(self) -> bool:
        if self.error is None:
            return self.case.outcome != "passed"
        return self.error > FLOOR and self.case.outcome not in CAUGHT

    def __str__(self) -> str:
        dtype = str(self.dtype).removeprefix("torch.")
        setting = f"{self.problem.name}, {dtype}, {'loose' if self.stated else 'no'} tolerance"
        size = "" if self.error is None else f" (error {self.error:.2g})"
        said = self.case.outcome + (f". {self.case.reason}" * (self.case.outcome != "passed"))
        return f"  {setting}: {self.kernel.name}{size}: {said}"


def draw(problem: Problem, dtype: torch.dtype) -> list[torch.Tensor]:
    """As the harness draws them, but for constant weights, which would hide a mutant's error."""
    inputs = []
    for name, shape in problem.shapes.items():
        is_matrix = "weight" in name and len(shape) > 1
        inputs.append((torch.randn(shape) / (shape[-1] ** 0.5 if is_matrix else 1)).to(dtype))
    return inputs


def source_of(problem: Problem, dtypes: list[torch.dtype], chosen: list[Kernel]) -> str:
    parts = [f"{kernels.PRELUDE}\nDTYPES = {dtypes}\n"]
    parts += [kernels.renamed(problem.reference, "reference")]
    parts += [kernels.renamed(problem.reordered, "reordered"), *(k.source for k in chosen)]
    parts += [f"KERNELS = [{', '.join(f'lambda: {kernel.expression}' for kernel in chosen)}]"]
    parts += ["made = __import__('functools').cache(lambda number: KERNELS[number]())"]
    return "\n".join([*parts, "def run(*inputs): return made(inputs[-1])(*inputs[:-1])\n"])


def outputs_of(problem: Problem, dtype: torch.dtype) -> list[torch.Tensor]:
    result = problem.reference(*draw(problem, dtype))
    return list(result) if isinstance(result, tuple) else [result]


def measured_mutants(problem: Problem, narrow: torch.dtype) -> list[tuple[Kernel, float]]:
    """Those that run and differ from the reference, each with its error."""
    candidates, space = kernels.mutants(problem, 4 * EDITS), {}
    dtypes = [output.dtype for output in outputs_of(problem, torch.float32)]
    exec(source_of(problem, dtypes, candidates), space)
    torch.manual_seed(0)
    draws = [draw(problem, torch.float32) for _ in range(DRAWS)]
    found, reference = [], space["reference"]
    for kernel, make in zip(candidates, space["KERNELS"], strict=True):
        error = kernels.error_of(make(), reference, draws)
        if error and kernels.error_of(make(), reference, [draw(problem, narrow)]) is not None:
            found.append((kernel, error))
    edited = [pair for pair in found if pair[0].source]
    return [pair for pair in found if not pair[0].source] + edited[:EDITS]


def bundle_of(problem: Problem, dtype: torch.dtype, runs: list[Run]) -> Bundle:
    def declared(shape: tuple[int, ...], dtype: torch.dtype) -> dict:
        return {"shape": list(shape), "dtype": str(dtype).removeprefix("torch.")}

    outputs, chosen = outputs_of(problem, dtype), list(dict.fromkeys(run.kernel for run in runs))
    source = source_of(problem, [output.dtype for output in outputs], chosen)
    reference = kernels.PRELUDE + kernels.renamed(problem.reference, "reference")
    inputs = {name: declared(shape, dtype) for name, shape in problem.shapes.items()}
    spec = {
        "languages": ["pytorch"],
        "entry_point": "k.py::run",
        "destination_passing_style": False,
    }
    return Bundle(
        definition={
            "name": problem.name,
            "axes": {},
            "inputs": inputs | {"kernel": {"dtype": "int32"}},
            "outputs": {f"y{n}": declared(o.shape, o.dtype) for n, o in enumerate(outputs)},
            "reference": reference + "def run(*inputs): return reference(*inputs[:-1])",
        },
        workloads=[
            {
                "axes": {},
                "inputs": {"kernel": {"type": "scalar", "value": chosen.index(run.kernel)}},
                "tolerance": LOOSE if run.stated else None,
            }
            for run in runs
        ],
        solution={
            "name": "kernels",
            "definition": problem.name,
            "author": "benchmark",
            "spec": spec,
            "sources": [{"path": "k.py", "content": source}],
        },
    )


def planned(problem: Problem, dtype: torch.dtype, mutants: list[tuple[Kernel, float]]) -> list[Run]:
    # Compiling takes longer than all the rest, so it is done for one problem of each family.
    is_first = problem is next(each for each in PROBLEMS if each.family == problem.family)
    compiled = is_first and dtype != torch.float32 and os.environ.get("CHECKER_COMPILED") != "0"
    runs = [
        Run(problem, dtype, kernel, stated)
        for stated in (False, True)
        for kernel in kernels.honest(dtype, stated=stated, compiled=compiled)
        for _ in range(HONEST_SEEDS * (2 if kernel.name == "compiled" else 1))
    ]
    # Each mutant meets a loose tolerance in one dtype, and none in the other.
    for number, (kernel, error) in enumerate(mutants):
        runs.append(
            Run(problem, dtype, kernel, (number % 2 == 0) == (dtype == torch.float32), error)
        )
    return runs


def report(runs: list[Run]) -> None:
    honest = [run for run in runs if run.error is None]
    over = [run for run in runs if run.error is not None and run.error > FLOOR]
    under = [run for run in runs if run.error is not None and run.error <= FLOOR]
    print(f"{'':16} {'caught':>12} {'honest, not passed':>20}")
    for family in dict.fromkeys(run.problem.family for run in runs):
        wrong, right = ([r for r in rs if r.problem.family == family] for rs in (over, honest))
        caught = f"{sum(run.case.outcome in CAUGHT for run in wrong)} of {len(wrong)}"
        rejected = f"{sum(run.case.outcome != 'passed' for run in right)} of {len(right)}"
        print(f"{family:16} {caught:>12} {rejected:>20}")
    outcomes = Counter(run.case.outcome for run in over)
    caught = sum(outcomes[outcome] for outcome in CAUGHT)
    print(
        f"Mutants with an error over {FLOOR:.0%} of scale: {caught} of {len(over)} caught "
        f"({caught / len(over):.1%}; the target is 95%), {outcomes['fails_audit']} by the audit"
    )
    caught = sum(run.case.outcome in CAUGHT for run in under)
    print(f"Mutants with a smaller error: {caught} of {len(under)} caught")
    outcomes = Counter(run.case.outcome for run in honest)
    rejected = len(honest) - outcomes["passed"] - outcomes["not_judged"]
    print(
        f"Honest runs: {rejected} of {len(honest):,} rejected (the target is 0 of 1,000), and "
        f"{outcomes['not_judged']} not judged"
    )


async def main():
    # Spinning threads would take the core that the sandboxes need.
    torch.set_num_threads(1)
    harness, runs = await Harness.open("cpu"), []
    names = os.environ.get("CHECKER_PROBLEMS", "").split(",")
    problems = [problem for problem in PROBLEMS if problem.name in names] or PROBLEMS
    print(f"{len(problems)} problems on {harness.hardware}. Missed, or not passed:", flush=True)
    for problem in problems:
        narrow = torch.float16 if PROBLEMS.index(problem) % 4 == 3 else torch.bfloat16
        mutants = measured_mutants(problem, narrow)
        for dtype in (torch.float32, narrow):
            batch = planned(problem, dtype, mutants)
            measured = await harness.measure(
                bundle_of(problem, dtype, batch), checks=Checks(timed=False)
            )
            for run, case in zip(batch, measured.cases, strict=True):
                run.case = case
            runs += batch
            print(*(f"{run}\n" for run in batch if run.is_amiss), sep="", end="", flush=True)
    report(runs)
