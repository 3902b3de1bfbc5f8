from typing import Any

from kernelfeed.models.base import Model
from kernelfeed.models.groups import Group


class Operation(Model):
    slug: str
    name: str
    family: str
    digest: str
    run_count: int
    group_count: int


class OperationDetail(Operation):
    manifest: dict[str, Any]
    groups: list[Group]
