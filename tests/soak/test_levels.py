import pytest

from tests.soak.levels import by_period, still_growing

SAMPLES = range(360)


def items(unit, amount_at):
    return list(still_growing(by_period([{("api", unit): amount_at(n)} for n in SAMPLES])))


@pytest.mark.parametrize(
    "megabytes",
    [
        lambda n: 90 + n % 7,
        lambda n: min(60 + n, 200),
        lambda n: 500 if n > 340 else 90,
        lambda n: 200 - n / 4,
    ],
    ids=["wavering", "a cache that fills", "a burst at the end", "falling"],
)
def test_what_levels_off_passes(megabytes):
    assert items("MB", megabytes) == []


@pytest.mark.parametrize(
    ("unit", "amount_at"),
    [
        ("MB", lambda n: 90 + n / 40 + n % 7),
        ("MB", lambda n: 300 if n < 60 else 90 + n / 40),
        ("open files", lambda n: 20 + n // 18),
        ("connections", lambda n: 12 + n // 30),
        ("entries", lambda n: n // 6),
    ],
)
def test_a_slow_leak_is_found(unit, amount_at):
    (item,) = items(unit, amount_at)
    assert item.startswith("api is still growing")


def test_a_stream_that_appears_late_is_judged_too():
    samples = [{("late", "entries"): n - 250} if n > 250 else {} for n in SAMPLES]
    assert list(still_growing(by_period(samples))) == [
        "late is still growing, from 0.0 to 79.5 entries"
    ]
