"""Reading the `Retry-After` header, which is a number of seconds or a date."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime


def retry_after(header: str | None, now: datetime, *, longest: float) -> float:
    """The seconds that the header asks for, up to `longest`. Nonsense asks for none."""
    try:
        seconds = float(header or 0)
    except ValueError:
        try:
            moment = parsedate_to_datetime(header or "")
        except (ValueError, OverflowError):
            return 0
        seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds()
    return min(seconds, longest) if seconds > 0 else 0
