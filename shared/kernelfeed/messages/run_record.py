"""A run that arrives as ready-made manifests: from a rerun, a trace or an export."""

from typing import Any

from pydantic import Field

from kernelfeed.models.base import Model

RUN_RECORD_FORMAT = "kernelfeed/run"


class RunRecord(Model):
    """The text of a raw record in that format. It cannot name an evidence level."""

    run: dict[str, Any]
    implementation: dict[str, Any]
    operation: dict[str, Any]
    workload: dict[str, Any]
    protocol: dict[str, Any]
    environment: dict[str, Any]
    project: dict[str, Any] | None = None
    source: str = Field(pattern=r"^[a-z0-9][a-z0-9-]*$", max_length=100)
    external_id: str | None = Field(None, max_length=500)
    author: str
    implausible: bool = False
