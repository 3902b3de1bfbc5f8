"""Which cases of a problem that is code a run measured.

Such a problem declares no tensors, so it cannot be matched with a run by its signature.
"""

from kernelfeed.errors import InvalidError
from kernelfeed.manifests import OperationSpec, WorkloadCase, WorkloadSuite, seal
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.problems import mapping
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.definition import Workload, case_name
from kernelfeed.problems.formats import gpu_mode, kernelbench

_GPU_MODE_COMPARATOR = "kernelbot_eval"


def claimed_cases(
    bundle: Bundle, operation: OperationSpec, workload: WorkloadCase | WorkloadSuite
) -> list[Workload]:
    """Raises `InvalidError` where the bundle does not match."""
    definition, reference = bundle.definition, operation.spec.reference
    own = mapping.operation_manifest(definition).digest
    if own == seal(operation).digest:
        wanted = seal(workload).digest
        cases = bundle.workloads
        same = [c for c in cases if mapping.case_manifest(definition, own, c).digest == wanted]
        return _found(same[:1], "The bundle lacks the run's case.")
    file = reference.artifact.digest if reference and reference.artifact else None
    is_its_file = file == digest_bytes((definition.reference or "").encode())
    if bundle.problem_format is kernelbench.FORMAT and is_its_file:
        whole = [case for case in bundle.workloads if not case.parameters]
        return _found(whole[:1], "The run is of the whole problem, with nothing set.")
    comparator = workload.spec.correctness.comparator
    if bundle.problem_format is gpu_mode.FORMAT and comparator == _GPU_MODE_COMPARATOR:
        return _of_a_board(bundle.workloads, workload)
    raise InvalidError("SIGNATURE_MISMATCH", "The bundle's problem is not that of the run.")


def _of_a_board(cases: list[Workload], workload: WorkloadCase | WorkloadSuite) -> list[Workload]:
    sizes = [{name.lower(): size for name, size in case.axes.items()} for case in cases]
    if isinstance(workload, WorkloadCase):
        alike = [case for case, its in zip(cases, sizes, strict=True) if its == workload.spec.axes]
        lacks = f"The bundle lacks the run's case for {case_name(workload.spec.axes)}."
        return _found(alike[:1], lacks)
    # In the same order, since a board may rank by the last alone.
    same = sizes == [case.axes for case in workload.spec.cases]
    return _found(
        cases if same else [], "The bundle's benchmarks are not those of the run's board."
    )


def _found(cases: list[Workload], otherwise: str) -> list[Workload]:
    if not cases:
        raise InvalidError("CASES_MISMATCH", otherwise)
    return cases
