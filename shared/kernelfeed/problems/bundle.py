"""All that is needed to run a kernel again, and the implementation manifest that it means."""

from operator import not_
from typing import Annotated, Any

import orjson
from pydantic import ConfigDict, Field, model_validator

from kernelfeed.manifests import ImplementationRevision, Sealed, make, names, present
from kernelfeed.manifests.digests import digest, digest_bytes
from kernelfeed.problems import mapping, plain_files
from kernelfeed.problems.definition import Definition, KernelFile, Workload
from kernelfeed.problems.formats import FORMATS, FormatName, format_of
from kernelfeed.problems.formats.problem_format import ProblemFormat
from kernelfeed.problems.solution import BuildSpec, Solution
from kernelfeed.text import clip

BUNDLE_MEDIA_TYPE = "application/vnd.kernelfeed.bundle+json"


class Bundle(KernelFile):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    definition: Definition
    workloads: Annotated[list[Workload], Field(min_length=1)]
    solution: Solution
    format: FormatName = Field("", description="By default, as the solution is spelled.")
    notice: str = Field(
        "", max_length=8000, exclude_if=not_, description="The credit and licence of its code."
    )
    files: dict[str, bytes] = Field(
        {},
        repr=False,
        exclude_if=not_,
        description="By digest, in base64, the files that its inputs name.",
    )

    @model_validator(mode="before")
    @classmethod
    def _names_its_format(cls, data: Any) -> Any:
        match data:
            case {"format": str(name)} if name:
                return data
            case {"solution": Solution(spec=spec) | {"spec": dict(spec) | (BuildSpec() as spec)}}:
                return {**data, "format": format_of(dict(spec)).name}
        return data

    @property
    def problem_format(self) -> ProblemFormat:
        return FORMATS[self.format]

    @property
    def file_digests(self) -> list[str]:
        """Only of inputs that are used, since only their files must have come with it."""
        declared = {} if self.definition.problem_code else self.definition.inputs
        inputs = (case.inputs.get(name) for case in self.workloads for name in declared)
        return sorted({i.digest for i in inputs if i and i.type == "safetensors" and i.digest})

    def with_reference_as_solution(self) -> "Bundle":
        """For timing the reference as a solution is timed."""
        definition = self.definition
        solution = plain_files.solution(
            "reference",
            definition.name,
            {"reference_solution.py": definition.reference or ""},
            self.problem_format.reference_names[0],
        )
        return self.model_copy(update={"solution": Solution.model_validate(solution)})

    def as_bytes(self) -> bytes:
        """Its stored form. Not canonical JSON, which would sort away the order of arguments.

        Its `files` are stored beside it, once for all the bundles that name them.
        """
        stored = self.model_dump(exclude_none=True, exclude={"files"})
        # Left out where reading gives it back, so that a bundle has one digest in every release.
        if self.format == format_of(stored["solution"]["spec"]).name:
            del stored["format"]
        return orjson.dumps(stored)


def implementation_manifest(
    definition: Definition, operation_digest: str, solution: Solution
) -> Sealed[ImplementationRevision]:
    """Solutions that differ in any source file or build option get different digests."""
    spec = solution.spec
    tree = {
        "sources": {file.path: digest_bytes(file.content.encode()) for file in solution.sources},
        "build": spec.model_dump(exclude_none=True),
    }
    path, _, symbol = spec.entry_point.partition("::")
    entry = next((f for f in solution.sources if f.path == path), solution.sources[0])
    content = entry.content.encode()
    targets = [names.hardware(name) for name in spec.target_hardware if name != "LOCAL"]
    return make(
        ImplementationRevision,
        present(
            name=names.kebab(solution.name) or "solution",
            title=clip(solution.name),
            description=clip(solution.description, 2000) if solution.description else None,
            authors=[{"name": clip(solution.author)}],
        ),
        {
            "projectRevision": {"treeDigest": digest(tree)},
            "operation": {"specDigest": operation_digest},
            "callable": present(
                language=names.language(spec.languages[0]), path=path, symbol=symbol or None
            ),
            "support": {
                "hardwareArchitectures": [target.architecture for target in targets],
                "productsTested": [clip(target.product, 100) for target in targets],
                "dtypes": mapping.input_dtypes(definition),
            },
            "source": present(
                contentDigest=digest_bytes(content),
                fileName=clip(entry.path),
                sizeBytes=len(content) or None,
            ),
            "licensing": {},
        },
    )
