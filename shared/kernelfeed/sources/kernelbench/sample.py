"""Six of KernelBench's times (MIT, copyright 2023 Anne Ouyang, Simon Guo and Azalia Mirhoseini)."""

from collections.abc import AsyncGenerator
from datetime import UTC, datetime

from kernelfeed.sources.items import Records, Scrape, ScrapeItem
from kernelfeed.sources.kernelbench import fetch, mappers

ORIGIN = "Kernelfeed's sample of KernelBench"
_SHARED = {"num_trials": 100, "hardware": "NVIDIA H100 80GB HBM3"}
# Eager, then compiled: the mean, standard deviation, least and most, in ms.
_TIMES = {
    "level1/1_Square_matrix_multiplication_.py": (
        (2.66, 0.0199, 2.65, 2.86),
        (2.67, 0.0519, 2.66, 3.18),
    ),
    "level1/23_Softmax.py": ((8.52, 0.189, 8.46, 10.3), (6.55, 0.191, 6.49, 8.37)),
    "level1/36_RMSNorm_.py": ((14.2, 0.271, 14.1, 16.7), (7.84, 0.0539, 7.77, 8.1)),
}


def scrape() -> Scrape:
    return Scrape(mappers.SOURCE, ORIGIN, ORIGIN, _read(), partial=True)


async def _read() -> AsyncGenerator[ScrapeItem, None]:
    known = {name: facts for name, facts in fetch.known_problems().items() if name in _TIMES}
    for number, file in enumerate(mappers.MODES):
        rows = {
            name: dict(zip(("mean", "std", "min", "max"), times[number], strict=True)) | _SHARED
            for name, times in _TIMES.items()
        }
        timings = fetch.Timings(f"{fetch.HOSTS[0]}/{file}", ORIGIN, datetime.now(UTC), rows)
        for item in fetch.pages(timings, known):
            if isinstance(item, Records):
                yield item
