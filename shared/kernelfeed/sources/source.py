"""What a source is. Paging, change detection, dead letters and ranking are shared by all."""

from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Generic, TypeVar

from pydantic import SecretStr

from kernelfeed.infra.settings import Variables, url_of
from kernelfeed.models.credits import Credit
from kernelfeed.sources.items import Failure, Revision, Scrape, ScrapeItem
from kernelfeed.sources.mapped import Mapper

if TYPE_CHECKING:
    from kernelfeed.sources.http import Fetcher

BaseUrl = Annotated[str, url_of("https", "http")]
# A scrape gives up, rather than hold its lock through a longer wait than this.
LONGEST_WAIT = 300
# It gives up after this many requests to a host that stay unanswered.
OUTAGES_IN_A_ROW = 3
# The status of a response that is larger than we read.
TOO_LARGE = 413


class SourceSettings(Variables):
    """A source's subclass sets its own `env_prefix`, and the default `url`."""

    url: BaseUrl
    token: SecretStr | None = None

    @property
    def token_url(self) -> str:
        """The token is sent to this origin, and nowhere else."""
        return self.url


S = TypeVar("S", bound=SourceSettings)


@dataclass(frozen=True)
class Fetch(Generic[S]):
    """What a source is given for one scrape."""

    http: "Fetcher"
    # Without a last slash. A user may name another than the settings'.
    url: str
    settings: S
    # The one scope to read, when a dead letter is replayed.
    only: str | None = None
    # The part to begin with, after a scrape that was cut off. It goes round to the one before.
    start: int = 0
    revisions: Mapping[str, Revision] = field(default_factory=dict)

    def url_of(self, setting: str) -> str:
        """Another of the source's hosts. A mirror stands for all that are not set otherwise."""
        real = type(self.settings).model_fields["url"].default
        if self.url == real or setting in self.settings.model_fields_set:
            return str(getattr(self.settings, setting)).rstrip("/")
        return self.url.removesuffix("/api")


@dataclass(frozen=True)
class SavedFiles:
    """How `import` reads a folder of the source's own files, or one of them."""

    recognises: Callable[[Path], bool]
    # Takes the folder, and the one scope to read, if any.
    read: Callable[[Path, str | None], AsyncIterator[ScrapeItem]]


@dataclass(frozen=True, kw_only=True)
class Source(Generic[S]):
    # What `scrape` and `--source` take.
    name: str
    credit: Credit
    settings: type[S]
    # The least seconds between two requests, by the name of a real host.
    pace: Mapping[str, float] = field(default_factory=dict)
    # The least seconds between two scheduled scrapes of its real host.
    rest: float = 0
    # Finds records, and judges none of them.
    fetch: Callable[[Fetch[S]], AsyncIterator[ScrapeItem]]
    # By the format of a page. Exports name formats, so each stays in every later release.
    mappers: Mapping[str, Callable[[str], Mapper]]
    # Why a run of it has no code.
    without_code: str = ""
    # By an operation's slug: what is true of its runs' timing, where their manifests mislead.
    caveat: Callable[[str], str | None] = lambda _: None
    saved: SavedFiles | None = None
    # What an empty catalog starts with.
    sample: Callable[[], Scrape] | None = None

    @property
    def slug(self) -> str:
        """What its runs are filed under."""
        return self.credit.source


class UnreadError(Exception):
    """One response or file. Unless the source catches it, it ends the scrape."""

    def __init__(self, failure: Failure, status: int | None = None) -> None:
        self.failure, self.status = failure, status


class GivingUpError(Exception):
    """The host is down, or has asked for a long rest."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class FetchError(Exception):
    """`content` is what did arrive of a response that cannot be used."""

    def __init__(
        self,
        cause: str,
        *,
        status: int | None = None,
        content: bytes | None = None,
        passing: bool = False,
        retry_after: float = 0,
    ) -> None:
        super().__init__(cause)
        self.status, self.content = status, content
        self.passing, self.retry_after = passing, retry_after
