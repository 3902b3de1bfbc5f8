"""GPU MODE's KernelBot: its site for what is new, and its dataset for code and history."""

from kernelfeed.models.credits import Credit
from kernelfeed.sources.gpu_mode import fetch, mappers, saved, site
from kernelfeed.sources.gpu_mode.manifests import DATASET_URL
from kernelfeed.sources.gpu_mode.manifests import SOURCE as SLUG
from kernelfeed.sources.repositories import HUB_PACE
from kernelfeed.sources.source import SavedFiles, Source

SOURCE = Source(
    name="gpu-mode",
    credit=Credit(
        source=SLUG,
        name="GPU MODE KernelBot",
        attribution="GPU Mode and the KernelBot dataset",
        url=DATASET_URL,
        licence="June 9 Researcher Reciprocity License",
        licence_url=f"{DATASET_URL}/blob/main/LICENSE",
        terms=(
            "Copies give this credit, link to the licence, and note their changes: Kernelfeed "
            "keeps some of each author's submissions, and restates them as manifests. The licence "
            "restricts AI training. A submission's own licence is unknown, and gpumode.com, the "
            "origin of runs without code, states none."
        ),
    ),
    settings=fetch.GpuModeSettings,
    pace={"www.gpumode.com": 1, "datasets-server.huggingface.co": 0.5, **HUB_PACE},
    fetch=fetch.fetch,
    mappers={
        site.FORMAT: mappers.SiteMapper,
        mappers.SUITE_FORMAT: mappers.SuiteMapper,
        mappers.CASE_FORMAT: mappers.CaseMapper,
    },
    saved=SavedFiles(saved.recognises, saved.read),
)
