from pathlib import Path
from typing import Literal

from pydantic import Field

from kernelfeed.infra.settings import Settings

Sandbox = Literal["bubblewrap", "none"]


class WorkerSettings(Settings):
    runner_key_file: Path | None = Field(
        None, description="The key that signs results, from `kernelfeed runners keygen`."
    )
    device: str = Field(
        "auto",
        pattern=r"^(auto|cpu|cuda(:\d+)?)$",
        description="`auto`, `cpu`, `cuda` or `cuda:N`.",
    )
    sandbox: Sandbox = Field(
        "bubblewrap", description="`none` runs kernels unconfined, which their results record."
    )
