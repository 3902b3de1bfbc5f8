from typing import Annotated

from pydantic import Field

from kernelfeed.infra.settings import CommaSeparated
from kernelfeed.reruns.submit import AdmissionSettings
from kernelfeed.reruns.verdicts import DEFAULT_TOLERANCE


class SchedulerSettings(AdmissionSettings):
    rerun_tolerance: float = Field(
        DEFAULT_TOLERANCE,
        ge=0,
        le=10,
        description="How much slower than claimed a rerun may be and still confirm: 0.1 is 10%.",
    )
    rerun_leaders: Annotated[list[str], CommaSeparated] = Field(
        default_factory=list,
        description="Sources whose new leaders are rerun unasked, where their bundle is stored.",
    )
