"""Make other people's text fit where it is going."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from difflib import get_close_matches

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Control characters drive a terminal, and bidirectional overrides reorder what stands beside them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
NANOSECONDS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}


def storable(text: str) -> str:
    """Text for a Postgres column, which holds neither NUL nor half a surrogate pair."""
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)


def printable_lines(text: str) -> str:
    """As `printable`, for where line breaks and tabs do no harm."""
    return _UNPRINTABLE.sub(lambda found: found[0] if found[0] in "\t\n\r" else "\ufffd", text)


def clip(text: str, limit: int = 200) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence to append, if one of `known` is nearly what was typed."""
    spellings = {each.casefold(): each for each in known}
    nearest = get_close_matches(typed.casefold(), spellings, 1)
    return f" Did you mean {clip(spellings[nearest[0]], 80)!r}?" if nearest else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_measurement(value: float, unit: str) -> str:
    """A measurement as kernel authors write it: 2.32 µs, 25.8 µs, 177.7 µs, 1.15 ms."""
    if unit not in NANOSECONDS:
        return f"{value:,.6g} {unit}"
    nanoseconds = value * NANOSECONDS[unit]
    if abs(nanoseconds) < 999.5:
        return f"{nanoseconds:.0f} ns"
    for name, size in (("µs", 1e3), ("ms", 1e6), ("s", 1e9)):  # noqa: B007
        scaled = nanoseconds / size
        if abs(scaled) < 999.95:
            break
    return f"{scaled:,.{2 if abs(scaled) < 9.995 else 1}f} {name}"


def parse_time(text: str) -> datetime:
    """An ISO 8601 time in UTC, which is also what one without a zone means."""
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"{clip(text, 40)!r} is not an ISO 8601 time") from None


def format_time(moment: datetime) -> str:
    """A manifest's `observedAt`: UTC, cut (not rounded) to milliseconds."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
