"""NVIDIA's SOL-ExecBench leaderboard."""

from kernelfeed.models.credits import Credit
from kernelfeed.sources.sol_execbench import fetch, mappers, responses, sample, saved
from kernelfeed.sources.source import SavedFiles, Source

SOURCE = Source(
    name=responses.SOURCE,
    credit=Credit(
        source=responses.SOURCE,
        name="NVIDIA SOL-ExecBench",
        attribution="Results from NVIDIA's SOL-ExecBench leaderboard",
        url="https://research.nvidia.com/benchmarks/sol-execbench",
        terms="Its terms have a non-commercial clause, and grant no licence for its data.",
    ),
    settings=fetch.SolSettings,
    pace={"research.nvidia.com": 0.12},
    fetch=fetch.fetch,
    mappers={
        responses.LIST_FORMAT: mappers.ListMapper,
        responses.BOARD_FORMAT: mappers.BoardMapper,
    },
    without_code="SOL-ExecBench does not publish its submissions’ code.",
    saved=SavedFiles(saved.recognises, saved.read),
    sample=sample.scrape,
)
