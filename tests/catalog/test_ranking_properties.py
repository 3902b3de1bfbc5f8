"""The rules, written again as plainly and slowly as they read, agree with the real ones."""

from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from kernelfeed.catalog.ranking import Contender, rank_of, record_history, tie_floors


@st.composite
def groups(draw):
    """Few distinct values and days, so that ties are common."""
    runs = []
    for number in range(draw(st.integers(0, 12))):
        value, day = draw(st.integers(1, 12)), draw(st.integers(0, 5))
        margins = draw(st.none() | st.tuples(st.integers(0, 3), st.integers(0, 3)))
        interval = (value - margins[0], value + margins[1]) if margins else ()
        observed = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=day)
        runs.append(Contender(value, observed, f"run-{number}", *interval))
    return draw(st.permutations(runs))


def ranks(runs, comparison):
    floors = tie_floors(runs, comparison)
    return {run: rank_of(run.value, floors) for run in runs}


def may_tie(one, other):
    if one.value == other.value:
        return True
    return None not in (one.low, other.low) and one.low <= other.high and other.low <= one.high


@given(groups())
def test_a_source_native_rank_counts_the_better_values(runs):
    expected = {run: 1 + len({r.value for r in runs if r.value < run.value}) for run in runs}
    assert ranks(runs, "source_native") == expected


@given(groups())
def test_a_strict_rank_follows_the_walk_up_by_value(runs):
    ties = []
    for value in sorted({run.value for run in runs}):
        equals = [run for run in runs if run.value == value]
        if ties and all(may_tie(run, member) for run in equals for member in ties[-1]):
            ties[-1] += equals
        else:
            ties.append(equals)
    expected = {run: rank for rank, tie in enumerate(ties, start=1) for run in tie}
    assert ranks(runs, "strict_exact") == expected


@given(groups())
def test_record_history_is_the_running_minimum(runs):
    expected = []
    for run in sorted(runs, key=lambda run: (run.observed_at, run.value, run.digest)):
        if not expected or run.value < expected[-1].value:
            expected.append(run)
    assert record_history(runs) == expected
