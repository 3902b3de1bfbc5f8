from typing import Literal

from pydantic import Field

from kernelfeed.models.base import Model

Access = Literal["here", "elsewhere", "private", "none"]
NotDeployable = Literal[
    "NO_PUBLIC_SOURCE", "LICENSE_UNKNOWN", "NO_INSTALL_RECIPE", "INSTALL_UNPINNED"
]


class Code(Model):
    """Whether a run's code can be had, and on what terms."""

    access: Access = Field(
        description="`here`: this reader can `get` it. `elsewhere`: its source publishes it."
    )
    url: str | None = Field(None, description="Where its source publishes it.")
    file: str | None = None
    file_digest: str | None = None
    language: str | None = None
    licence: str | None = Field(None, description="The code's own. See also the source's credit.")
    install: str | None = Field(None, description="A command, as its author gave it.")
    deployable: bool
    reasons: list[NotDeployable] = Field(description="Why it is not deployable.")
