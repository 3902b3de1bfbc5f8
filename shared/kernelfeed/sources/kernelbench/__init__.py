"""KernelBench's baselines: PyTorch's own times on its problems."""

from kernelfeed.models.credits import Credit
from kernelfeed.sources.kernelbench import fetch, mappers
from kernelfeed.sources.repositories import GITHUB_REST
from kernelfeed.sources.source import SavedFiles, Source

SOURCE = Source(
    name=mappers.SOURCE,
    credit=Credit(
        source=mappers.SOURCE,
        name="KernelBench",
        attribution="KernelBench, copyright 2023 Anne Ouyang, Simon Guo and Azalia Mirhoseini",
        url=mappers.REPOSITORY_URL,
        licence="MIT",
        licence_url=f"{mappers.REPOSITORY_URL}/blob/main/LICENSE",
        terms="Copies keep its copyright notice and its licence.",
    ),
    settings=fetch.KernelBenchSettings,
    rest=GITHUB_REST,
    fetch=fetch.fetch,
    mappers={mappers.FORMAT: mappers.TimingMapper},
    saved=SavedFiles(fetch.recognises, fetch.read_saved),
)
