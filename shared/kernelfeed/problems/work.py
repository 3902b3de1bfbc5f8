"""What a kernel computes, as far as its manifests do not say.

KernelIndex's manifests leave out the reference, boolean arguments, stored inputs and part of the
tolerance. Adding them would change published digests, so they travel beside the manifests.
"""

from typing import Any, NamedTuple, Self

from kernelfeed.manifests import names
from kernelfeed.manifests.digests import digest
from kernelfeed.problems.definition import Definition, Workload
from kernelfeed.problems.mapping import operation_slug, short_hash
from kernelfeed.text import storable

# SOL-ExecBench writes these into every trace, whether or not its workload gave them.
_DEFAULT_TOLERANCE = {"required_matched_ratio": 0.99, "allow_negative_inf": False}


class Work(NamedTuple):
    """A part that is None is not known."""

    name: str
    reference: str | None = None
    case: str | None = None

    @classmethod
    def of(cls, definition: Definition, workload: Workload) -> Self:
        reference = definition.reference and _code_hash(definition.reference)
        return cls(operation_slug(definition), reference or None, _case_hash(workload))

    def matches(self, other: "Work") -> bool:
        """Two names may share one reference. Without both references, the name must do."""
        if self.case and other.case and self.case != other.case:
            return False
        if self.reference and other.reference:
            return self.reference == other.reference
        return self.name == other.name

    def completed_by(self, other: "Work") -> "Work":
        return Work(self.name, self.reference or other.reference, self.case or other.case)


def _code_hash(code: str) -> str:
    """Line ends, blank lines and lines of comment make no difference."""
    lines = (line.rstrip() for line in storable(code).splitlines())
    return short_hash("\n".join(line for line in lines if line and line.lstrip()[0] != "#"))


def _case_hash(workload: Workload) -> str:
    inputs = {
        names.argument_name(name): given.model_dump(exclude_none=True)
        for name, given in workload.inputs.items()
        if given.type in ("safetensors", "custom") or isinstance(given.value, bool)
    }
    for given in inputs.values():
        if "digest" in given:
            given.pop("path", None)
        elif "path" in given:
            given["path"] = storable(given["path"]).removeprefix("./")
    rule: dict[str, Any] = workload.tolerance.model_dump() if workload.tolerance else {}
    rule = {
        name: value
        for name, value in rule.items()
        if name not in ("max_atol", "max_rtol") and value != _DEFAULT_TOLERANCE.get(name)
        if value is not None
    }
    return short_hash(digest({"inputs": inputs, "tolerance": rule}))
