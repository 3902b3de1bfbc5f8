"""Whether a bundle computes what a run measured, and on which of its workloads."""

from collections import Counter
from collections.abc import Mapping

from kernelfeed.errors import InvalidError
from kernelfeed.manifests import OperationSpec, WorkloadCase, WorkloadSuite, seal
from kernelfeed.manifests.operation import Signature
from kernelfeed.problems import mapping
from kernelfeed.problems.bundle import Bundle
from kernelfeed.text import clip

_Sizes = tuple[tuple[str, int], ...]


def narrow_to_claim(
    bundle: Bundle, operation: OperationSpec, workload: WorkloadCase | WorkloadSuite
) -> Bundle:
    """The bundle with just the run's workloads. Raises `InvalidError` where it does not match."""
    signature = operation.spec
    _check_signature(mapping.operation_manifest(bundle.definition).manifest.spec, signature)
    given = [_sizes(case.axes, signature) for case in bundle.workloads]
    if isinstance(workload, WorkloadSuite):
        wanted = Counter(_sizes(case.axes, signature) for case in workload.spec.cases)
        if missing := wanted - Counter(given):
            raise _lacks(min(missing))
        if extra := Counter(given) - wanted:
            raise InvalidError(
                "CASES_MISMATCH", f"The run's suite has no case for {_named(min(extra))}."
            )
        return bundle
    sizes = _sizes(workload.spec.axes, signature)
    alike = [case for case, its in zip(bundle.workloads, given, strict=True) if its == sizes]
    if not alike:
        raise _lacks(sizes)
    # Cases of one size may still differ in their scalars or their tolerance.
    exact, owner = seal(workload).digest, workload.spec.operation_spec_digest
    same = (c for c in alike if mapping.case_manifest(bundle.definition, owner, c).digest == exact)
    return bundle.model_copy(update={"workloads": [next(same, alike[0])]})


def case_name(axes: Mapping[str, int]) -> str:
    return _named(tuple(axes.items()))


def _check_signature(given: Signature, wanted: Signature) -> None:
    """Leaderboards leave out the reference, and name families in their own way."""
    for part in ("inputs", "outputs", "axes"):
        if getattr(given, part) != getattr(wanted, part):
            raise InvalidError(
                "SIGNATURE_MISMATCH", f"The bundle's {part} are not those of the run's operation."
            )


def _sizes(axes: Mapping[str, int], signature: Signature) -> _Sizes:
    variable = {name for name, axis in signature.axes.items() if axis.role == "variable"}
    return tuple(sorted((n.lower(), size) for n, size in axes.items() if n.lower() in variable))


def _lacks(sizes: _Sizes) -> InvalidError:
    return InvalidError("CASES_MISMATCH", f"The bundle lacks the run's case for {_named(sizes)}.")


def _named(sizes: _Sizes) -> str:
    return clip(", ".join(f"{name}={size}" for name, size in sizes) or "its one size")
