from typing import Annotated, Literal

from pydantic import Field, SecretStr

from kernelfeed.infra.settings import CommaSeparated, Seconds, Settings, url_of

SOL_URL = "https://research.nvidia.com/benchmarks/sol-execbench/api"


class ScraperSettings(Settings):
    sources: Annotated[list[Literal["sol-execbench"]], CommaSeparated] = Field(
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
    sol_url: Annotated[str, url_of("https", "http")] = Field(
        SOL_URL, description="The base of SOL-ExecBench's API."
    )
    sol_token: SecretStr | None = Field(None, description="A bearer token for its list.")
    sol_stack_versions: Annotated[list[str], CommaSeparated] = Field(
        ["v1.0", "v1.1"], description="Boards to read besides the current evaluation stack's."
    )
