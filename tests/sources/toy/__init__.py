"""A whole source, as an example: a site with one list of results, each with its code and log."""

import json
from datetime import UTC, datetime

from pydantic_settings import SettingsConfigDict

from kernelfeed.models.credits import Credit
from kernelfeed.sources.items import Complete, Records
from kernelfeed.sources.messages import Listing, RawRecord
from kernelfeed.sources.shapes import field_of, key_of, object_in, require_keys
from kernelfeed.sources.source import BaseUrl, Source, SourceSettings
from tests.sources.toy.mappers import FORMAT, ToyMapper


class ToySettings(SourceSettings):
    model_config = SettingsConfigDict(env_prefix="KERNELFEED_TOY_")

    url: BaseUrl = "https://toy.invalid"


def rows_in(body):
    rows = field_of(object_in(body), "data", list, "")
    require_keys(rows, ["id", "nanoseconds"], "data")
    return {key_of(row, "id"): row for row in rows}


async def fetch(asked):
    url, listing = f"{asked.url}/results", Listing(scope="all", name="results")
    rows = await asked.http.read(url, rows_in)
    now = datetime.now(UTC)
    records = [RawRecord(key=key, text=json.dumps(row)) for key, row in rows.items()]
    yield Records(FORMAT, listing, url, now, "", records)
    yield Complete(listing, url, now, frozenset(rows), dict.fromkeys(rows, 0))


SOURCE = Source(
    name="toy",
    credit=Credit(source="toy", name="Toy Bench", attribution="Results from Toy Bench"),
    settings=ToySettings,
    pace={"toy.invalid": 1},
    fetch=fetch,
    mappers={FORMAT: ToyMapper},
)
