from kernelfeed.infra.streams import Stream
from kernelfeed.models.base import Model


class ScrapeRequest(Model):
    source: str
    location: str
    scope: str | None = None


SCRAPE_REQUESTS: Stream[ScrapeRequest] = Stream(
    "kernelfeed:scrape-requests",
    "scraper",
    ScrapeRequest,
    "Asks for something unreadable to be fetched again.",
)
