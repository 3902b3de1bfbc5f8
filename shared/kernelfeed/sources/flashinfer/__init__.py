"""FlashInfer-Bench's public traces, with their definitions and solutions."""

from kernelfeed.sources.flashinfer import fetch, mappers
from kernelfeed.sources.repositories import HUB_PACE
from kernelfeed.sources.source import SavedFiles, Source

SOURCE = Source(
    name="flashinfer",
    credit=mappers.CREDIT,
    settings=fetch.FlashInferSettings,
    pace=HUB_PACE,
    fetch=fetch.fetch,
    mappers={mappers.FORMAT: mappers.DatasetTraceMapper},
    without_code="Its solution is not in the dataset.",
    saved=SavedFiles(fetch.recognises, fetch.read_saved),
)
