"""All that is public of a bundle whose code is not: its manifests, and its names."""

from typing import Any, Self

import orjson

from kernelfeed.manifests import parse_manifest, seal
from kernelfeed.models.base import Model
from kernelfeed.problems import mapping
from kernelfeed.problems.bundle import Bundle, implementation_manifest
from kernelfeed.problems.work import Work

OUTLINE_MEDIA_TYPE = "application/vnd.kernelfeed.outline+json"


class CaseOutline(Model):
    name: str
    workload: dict[str, Any]
    work: Work | None = None


class Outline(Model):
    operation: dict[str, Any]
    implementation: dict[str, Any]
    cases: list[CaseOutline]
    slug: str
    solution: str
    author: str

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        definition, solution = bundle.definition, bundle.solution
        operation = mapping.operation_manifest(definition)
        workloads = (
            (given, mapping.case_manifest(definition, operation.digest, given))
            for given in bundle.workloads
        )
        return cls(
            operation=orjson.loads(operation.body),
            implementation=orjson.loads(
                implementation_manifest(definition, operation.digest, solution).body
            ),
            cases=[
                CaseOutline(
                    name=given.name,
                    workload=orjson.loads(case.body),
                    work=Work.of(definition, given),
                )
                for given, case in workloads
            ],
            slug=mapping.operation_slug(definition),
            solution=solution.name,
            author=solution.author,
        )

    def digests(self) -> tuple[str, ...]:
        """Of the operation, the implementation and each workload: worked out, never believed."""
        parts = (self.operation, self.implementation, *(case.workload for case in self.cases))
        return tuple(seal(parse_manifest(part)).digest for part in parts)
