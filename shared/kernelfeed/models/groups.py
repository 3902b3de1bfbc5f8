from pydantic import Field

from kernelfeed.catalog.ranking import Comparison
from kernelfeed.models.base import Model, Page
from kernelfeed.models.runs import Run


class Group(Model):
    """Runs that share an operation, workload, protocol, environment, correctness and metric."""

    key: str
    operation: str
    gpu: str
    workload: str
    protocol: str
    comparison: Comparison
    metric: str
    size: int = Field(description="Its ranked runs.")
    run_count: int = Field(description="All its runs, ranked or not.")
    leader: Run | None
    operation_digest: str
    workload_digest: str
    protocol_digest: str
    environment_digest: str
    correctness_key: str
    same_gpu: list[str] = Field(
        default_factory=list,
        description="The keys of groups that differ from it only in how the GPU's name is spelled.",
    )


class Standings(Page[Run]):
    group: Group


class Record(Model):
    """A run that beat all that were observed before it."""

    run: Run
    improvement: float | None
