"""Other people's data, which is not in this repository."""

import io
import json
import os
from collections import defaultdict
from pathlib import Path

import pytest
import zstandard


@pytest.fixture(scope="session")
def reference():
    folder = os.environ.get("KERNELFEED_REFERENCE_DATA")
    if not folder:
        pytest.skip("set KERNELFEED_REFERENCE_DATA to the folder of reference data")
    assert (Path(folder) / "sol-execbench").is_dir(), f"{folder} is not the reference data"
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def kernelindex_tables(reference):
    tables = defaultdict(list)
    (export,) = (reference / "kernelindex").glob("catalog-*.jsonl.zst")
    with export.open("rb") as file:
        for line in io.TextIOWrapper(zstandard.ZstdDecompressor().stream_reader(file), "utf-8"):
            entry = json.loads(line)
            tables[entry["table"]].append(entry["row"])
    return tables
