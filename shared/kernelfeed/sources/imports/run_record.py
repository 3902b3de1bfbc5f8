"""A run that arrives as ready-made manifests: from a rerun, a catalog or a file of manifests."""

from typing import Any

from pydantic import Field

from kernelfeed.models.base import Model

RUN_RECORD_FORMAT = "kernelfeed/run"


class GroupManifests(Model):
    """What the runs of one group share. A page may give it once, as its context."""

    operation: dict[str, Any]
    workload: dict[str, Any]
    protocol: dict[str, Any]
    environment: dict[str, Any]


class RunEntry(Model):
    """The text of a raw record in that format, on such a page. It cannot name an evidence level."""

    run: dict[str, Any]
    implementation: dict[str, Any]
    project: dict[str, Any] | None = None
    source: str = Field(pattern=r"^[a-z0-9][a-z0-9-]*$", max_length=100)
    external_id: str | None = Field(None, max_length=500)
    author: str
    implausible: bool = False
    claimed_digest: str | None = Field(None, description="Its file's word, which is only checked.")


class RunRecord(RunEntry, GroupManifests):
    """The text of a raw record in that format, on a page without a context."""
