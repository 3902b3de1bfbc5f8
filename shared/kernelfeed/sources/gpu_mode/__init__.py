"""GPU MODE's KernelBot: its site for what is new, and its dataset for code and history."""

from kernelfeed.sources.gpu_mode import boards, fetch, manifests, mappers, saved, site
from kernelfeed.sources.repositories import HUB_PACE
from kernelfeed.sources.source import SavedFiles, Source

SOURCE = Source(
    name="gpu-mode",
    credit=manifests.CREDIT,
    settings=fetch.GpuModeSettings,
    pace={"www.gpumode.com": 1, "datasets-server.huggingface.co": 0.5, **HUB_PACE},
    fetch=fetch.fetch,
    mappers={
        site.FORMAT: mappers.SiteMapper,
        mappers.SUITE_FORMAT: mappers.SuiteMapper,
        mappers.CASE_FORMAT: mappers.CaseMapper,
    },
    without_code=(
        "GPU MODE publishes code only in its dataset, which mostly gains a contest when it has "
        "ended. A run with code will then supersede this one."
    ),
    caveat=boards.caveat,
    saved=SavedFiles(saved.recognises, saved.read),
)
