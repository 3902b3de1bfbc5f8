from typing import Any, Literal

from pydantic import Field

from kernelfeed.models.base import Model
from kernelfeed.models.groups import Group

OperationOrder = Literal["slug", "contested", "runs"]


class Operation(Model):
    slug: str
    name: str
    family: str
    digest: str
    run_count: int
    group_count: int
    largest_group: int = Field(0, description="The ranked runs of its most contested group.")


class OperationDetail(Operation):
    manifest: dict[str, Any]
    groups: list[Group]
