"""What the scraper applies to every source. A source's own settings are in its folder."""

from typing import Annotated

from pydantic import AfterValidator, Field

from kernelfeed.errors import UsageError
from kernelfeed.infra.settings import CommaSeparated, Seconds, Settings
from kernelfeed.sources.registry import source_named


def _known(name: str) -> str:
    try:
        return source_named(name).name
    except UsageError as error:
        raise ValueError(str(error).removesuffix(".")) from None


class ScraperSettings(Settings):
    sources: Annotated[list[Annotated[str, AfterValidator(_known)]], CommaSeparated] = Field(
        [], description="The sources that the scraper follows. None is contacted unless named."
    )
    scrape_every: Seconds = Field(900, description="Seconds from one scrape to the next.")
    request_interval: float = Field(
        0.12, ge=0, allow_inf_nan=False, description="Seconds between two requests to a source."
    )
    request_timeout: Seconds = Field(30, description="Seconds allowed for one whole response.")
    request_attempts: int = Field(4, ge=1, le=20, description="Tries for each request.")
    request_backoff: Seconds = Field(1, description="Seconds before a first retry; it doubles.")
    response_max_bytes: int = Field(16 << 20, gt=0, description="The largest response read.")
