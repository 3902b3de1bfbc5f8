"""Numbers and times as the pages and the command write them. Every time is UTC."""

from datetime import UTC, datetime

from kernelfeed.models.runs import Run
from kernelfeed.text import format_measurement

ABSENT = "–"


def result(run: Run) -> str:
    return format_measurement(run.primary.value, run.primary.unit) if run.primary else ABSENT


def duration(nanoseconds: float | None) -> str:
    return ABSENT if nanoseconds is None else format_measurement(nanoseconds, "ns")


def number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.6g}"


def percent(fraction: float | None) -> str:
    return ABSENT if fraction is None else f"{fraction:.1%}"


def behind(value: float | None, base: float | None) -> str:
    """How a value stands to another: +4.2%, or 3.10× once it is more than double."""
    if value is None or base is None or base <= 0:
        return ABSENT
    ratio = value / base
    return times(ratio) if ratio >= 2 else f"{ratio - 1:+.1%}".replace("-", "\N{MINUS SIGN}")


def times(ratio: float) -> str:
    return f"{ratio:,.{2 if ratio < 10 else 1 if ratio < 100 else 0}f}×"


def day(moment: datetime) -> str:
    return moment.date().isoformat()


def minute(moment: datetime) -> str:
    return f"{day(moment)} {moment:%H:%M} UTC"


def elapsed(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:,.0f} {unit}"
    return f"{max(0, seconds):.0f} s"


def ago(moment: datetime) -> str:
    return f"{elapsed((datetime.now(UTC) - moment).total_seconds())} ago"
