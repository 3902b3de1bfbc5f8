"""The later fetch wins, so a time from the future would outrank every scrape until then."""

from datetime import UTC, datetime, timedelta

from kernelfeed.infra.database import Connection, load_queries
from kernelfeed.sources.messages import RawMessage, RawPage

SQL = load_queries(__file__)
_DRIFT = timedelta(seconds=2)


def by_our_clock(message: RawMessage, entry_id: bytes) -> RawMessage:
    """Nothing was fetched after it was published, and Redis names an entry for that time."""
    published = datetime.fromtimestamp(int(entry_id.partition(b"-")[0]) / 1000, UTC)
    latest = min(published, datetime.now(UTC))
    names = ["fetched_at"]
    if isinstance(message, RawPage):
        names += ["first_fetched_at", "saved_at", "newest"]
    ahead = [name for name in names if (getattr(message, name) or latest) > latest + _DRIFT]
    return message.model_copy(update=dict.fromkeys(ahead, latest)) if ahead else message


async def repair_times(transaction: Connection) -> None:
    """After the database's own clock was ahead: what it stored then goes just after the rest."""
    await transaction.execute(SQL["repair_times"])
