"""Liger-Kernel's own benchmarks: one CSV file in its repository."""

from kernelfeed.models.credits import Credit
from kernelfeed.sources.liger import fetch, mappers, sample
from kernelfeed.sources.repositories import GITHUB_REST
from kernelfeed.sources.source import SavedFiles, Source

SOURCE = Source(
    name="liger",
    credit=Credit(
        source=mappers.SOURCE,
        name="Liger-Kernel",
        attribution="Liger-Kernel's benchmarks, copyright 2024 LinkedIn Corporation",
        url=mappers.REPOSITORY_URL,
        licence="BSD-2-Clause",
        licence_url=f"{mappers.REPOSITORY_URL}/blob/main/LICENSE",
        terms="Copies keep its copyright notice and its licence.",
    ),
    settings=fetch.LigerSettings,
    rest=GITHUB_REST,
    fetch=fetch.fetch,
    mappers={mappers.FORMAT: mappers.RowMapper},
    without_code="Liger’s benchmarks name a provider, and publish no code with a time.",
    saved=SavedFiles(fetch.recognises, fetch.read_saved),
    sample=sample.scrape,
)
