"""What the scraper tells the normalizer. Each message stands alone, so order never matters.

Dead letters keep these messages, so their names in JSON are a stored format.
"""

from typing import Annotated, Literal
from uuid import UUID, uuid4

from pydantic import AwareDatetime, Field

from kernelfeed.catalog.state import Authority
from kernelfeed.infra.streams import Stream
from kernelfeed.models.base import Model


class Import(Model, frozen=True):
    """What messages came from, if not from a scrape. Its id is their `scrape_id`."""

    kind: Literal["files", "saved", "sample"]
    what: str
    who: str | None = None
    override: bool = Field(False, description="It may change what the catalog holds.")


class Fetched(Model):
    id: UUID = Field(default_factory=uuid4)
    scrape_id: UUID = Field(alias="passId")
    source: str
    origin: str = Field(description="The URL or the file's name.")
    fetched_at: AwareDatetime
    imported: Import | None = None


class Listing(Model, frozen=True):
    """A place at a source whose rows may change or go, such as one kernel's list."""

    scope: str = Field(description="Within which a record's key is unique.")
    name: str
    provisional: bool = Field(False, description="Its rows give way to another listing's.")


# The name of a listing that keeps rows which the source has withdrawn elsewhere.
ARCHIVE = "archive"
# In the snapshot of a window on a list's newest rows, the entry that holds its lowest id.
OLDEST_SHOWN = "#oldest"


class FileRead(Model, frozen=True):
    """One import's reading of a file, a folder or a URL. Unlike an origin, it is never public."""

    path: str
    started_at: AwareDatetime


class RawRecord(Model):
    text: str = Field(description="JSON, as the source wrote it.")
    key: str | None = Field(None, description="What the source calls it, within the scope.")
    place: str | None = Field(None, description="Where a person finds it, such as `line 12`.")
    owner: str | None = Field(None, alias="holder", description="Of its entry; else its key.")
    score: float = 0


class Kept(Model):
    """What an export says that a run had, which its raw records do not give back."""

    id: UUID
    published_at: AwareDatetime
    author: str
    comparison_key: str
    withdrawal: str | None = None


class RawPage(Fetched):
    """Records that are new or changed, with what is needed to read them."""

    kind: Literal["page"] = "page"
    format: str = Field(description="Names the normalizer's mapper.")
    listing: Listing | None = Field(None, description="Absent where records never change.")
    context: str = Field("", description="What the records share, such as a definition.")
    records: list[RawRecord]
    file: FileRead | None = Field(None, description="Where they were imported from.")
    first_fetched_at: AwareDatetime | None = Field(None, description="If an export knows it.")
    saved_at: AwareDatetime | None = Field(None, description="When their file was last written.")
    newest: AwareDatetime | None = Field(None, description="The latest time that it mentions.")
    authority: Authority | None = Field(None, description="If a catalog's file gives it.")
    kept: dict[str, Kept] = Field(default_factory=dict, description="By a run's digest.")
    history: bool = Field(False, description="Its runs are announced as backfill.")


class ListingSnapshot(Fetched):
    """Everyone on a listing that was read completely, with their best score."""

    kind: Literal["roll"] = "roll"
    listing: Listing
    entries: dict[str, float] = Field(alias="seats")
    accept_losses: bool = False


class Unreadable(Fetched):
    """A response or a file that could not be read, to be kept as a dead letter."""

    kind: Literal["unreadable"] = "unreadable"
    cause: str
    content_base64: str
    location: str = Field(description="The base URL or the folder, for fetching it again.")
    scope: str | None = None
    file: FileRead | None = None
    refetch: bool = Field(True, description="Whether a scraper could fetch it again.")


class Repeats(Fetched):
    """What an import gives that an earlier one brought, so that it outlasts that one's undoing."""

    kind: Literal["repeats"] = "repeats"
    content_keys: list[Annotated[int, Field(ge=-(2**63), lt=2**63)]]


class ScrapeReport(Fetched):
    kind: Literal["pass"] = "pass"
    failure: str | None = None
    notice: str | None = None
    partial: bool = Field(False, description="It covered one scope, so says little of the source.")
    read_through: list[FileRead] = Field(
        default_factory=list, description="Their dead letters that did not recur are mended."
    )


RawMessage = RawPage | ListingSnapshot | Unreadable | Repeats | ScrapeReport

RAW: Stream[RawMessage] = Stream(
    "kernelfeed:raw",
    "normalizer",
    Annotated[RawMessage, Field(discriminator="kind")],
    "Records as their sources wrote them.",
)


def sent_snapshots_key(source: str) -> str:
    """A hash of the snapshots that need not be sent again. Deleting a field asks for that one."""
    return f"kernelfeed:scraper:rolls:{source}"


def listing_field(scope: str, listing: str) -> str:
    return f"{scope}/{listing}"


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
