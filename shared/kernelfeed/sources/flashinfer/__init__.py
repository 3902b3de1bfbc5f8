"""FlashInfer-Bench's public traces, with their definitions and solutions."""

from kernelfeed.models.credits import Credit
from kernelfeed.sources.flashinfer import fetch, mappers
from kernelfeed.sources.repositories import HUB, HUB_PACE
from kernelfeed.sources.source import SavedFiles, Source

SOURCE = Source(
    name="flashinfer",
    credit=Credit(
        source=mappers.SOURCE,
        name="FlashInfer-Bench",
        attribution=f"FlashInfer-Bench and its dataset {fetch.DATASET}",
        url=f"{HUB}/datasets/{fetch.DATASET}",
        licence="Apache-2.0",
        licence_url="https://www.apache.org/licenses/LICENSE-2.0",
        terms="Copies keep its notices and its licence.",
    ),
    settings=fetch.FlashInferSettings,
    pace=HUB_PACE,
    fetch=fetch.fetch,
    mappers={mappers.FORMAT: mappers.DatasetTraceMapper},
    saved=SavedFiles(fetch.recognises, fetch.read_saved),
)
