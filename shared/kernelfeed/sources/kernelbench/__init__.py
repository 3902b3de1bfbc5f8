"""KernelBench's baselines: PyTorch's own times on its problems."""

from kernelfeed.sources.kernelbench import fetch, mappers, sample
from kernelfeed.sources.repositories import GITHUB_REST
from kernelfeed.sources.source import SavedFiles, Source

SOURCE = Source(
    name=mappers.SOURCE,
    credit=mappers.CREDIT,
    settings=fetch.KernelBenchSettings,
    rest=GITHUB_REST,
    fetch=fetch.fetch,
    mappers={mappers.FORMAT: mappers.TimingMapper},
    saved=SavedFiles(fetch.recognises, fetch.read_saved),
    sample=sample.scrape,
)
