"""Six of Liger-Kernel's RMSNorm times (BSD-2-Clause, copyright 2024 LinkedIn Corporation)."""

from collections.abc import AsyncGenerator
from datetime import UTC, datetime

from kernelfeed.sources.items import Scrape, ScrapeItem
from kernelfeed.sources.liger import fetch, mappers, table

ORIGIN = "Kernelfeed's sample of Liger-Kernel"
_SHARED = {
    "kernel_name": "rms_norm",
    "kernel_operation_mode": "forward",
    "metric_name": "speed",
    "metric_unit": "ms",
    "x_name": "H",
    table.CONFIG: '{"M": 2048, "dtype": "torch.bfloat16", "eps": 1e-06}',
    "gpu_name": "NVIDIA A100-SXM4-80GB",
    "liger_version": "0.2.1",
}
# By provider and time, then by hidden size: the median, p20 and p80, in ms.
_TIMES = {
    ("liger", "2024-09-03 15:39:30"): {
        1024: (0.01360000018030405, 0.012864000163972378, 0.01603199914097786),
        4096: (0.031072000041604042, 0.030047999694943428, 0.031968001276254654),
        16384: (0.0952640026807785, 0.0942080020904541, 0.09667199850082397),
    },
    ("huggingface", "2024-09-03 15:39:33"): {
        1024: (0.07820799946784973, 0.0777600035071373, 0.0790719985961914),
        4096: (0.27990400791168213, 0.2789439857006073, 0.28118398785591125),
        16384: (0.9856320023536682, 0.9835839867591858, 0.9876928329467773),
    },
}


def scrape() -> Scrape:
    return Scrape(mappers.SOURCE, ORIGIN, ORIGIN, _read(), partial=True)


async def _read() -> AsyncGenerator[ScrapeItem, None]:
    rows = [
        _SHARED
        | {"kernel_provider": provider, "timestamp": timestamp, "x_value": str(size)}
        | dict(zip(table.TIMES, map(str, times), strict=True))
        for (provider, timestamp), by_size in _TIMES.items()
        for size, times in by_size.items()
    ]
    keyed = [table.Row(line, table.key_of(row), row) for line, row in enumerate(rows, 1)]
    for page in fetch.pages(keyed, ORIGIN, datetime.now(UTC)):
        yield page
