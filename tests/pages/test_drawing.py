"""Plots and citations, whatever a manifest holds."""

from datetime import UTC, date, datetime
from uuid import UUID

from hypothesis import given
from hypothesis import strategies as st

from kernelfeed.models.runs import Primary, Run
from kernelfeed_api.pages.axes import time_axis, value_axis
from kernelfeed_api.pages.citations import cite
from kernelfeed_api.pages.plots import MAX_POINTS, record_plot, samples_plot

numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(0, 10**7)

RANKED = {"source": "sol-execbench", "external_id": "submission/1", "evidence": "reported"}
RANKED |= {"rank": 1, "group_size": 2, "flags": []}


def run(value=25829, observed_at=datetime(2026, 4, 27, tzinfo=UTC), author="ada", **more):
    return Run.model_construct(
        id=UUID(int=1),
        digest="sha256:" + "ab" * 32,
        operation="038-rmsnorm",
        author=author,
        gpu="NVIDIA B200",
        primary=Primary(metric="latency", statistic="median", unit="ns", value=value),
        observed_at=observed_at,
        **more,
    )


def assert_in_frame(plot):
    for axis, values in zip((plot.x, plot.y), zip(*plot.points, strict=True), strict=False):
        assert 1 <= len(axis.ticks) <= 8
        assert all(0 <= axis.place(v) <= 100 for v in (*values, *(t for t, _ in axis.ticks)))


@given(st.lists(numbers, max_size=20), numbers)
def test_any_samples_are_drawn_inside_the_frame_or_not_at_all(samples, median):
    if plot := samples_plot(samples, run(median)):
        assert_in_frame(plot)


@given(st.lists(st.tuples(numbers, st.datetimes(timezones=st.just(UTC))), max_size=6))
def test_any_records_are_drawn_inside_the_frame_or_not_at_all(records):
    if plot := record_plot([run(*record) for record in records], None):
        assert_in_frame(plot)


def test_a_record_stands_until_the_next_and_the_last_runs_on_to_the_edge():
    first, second = (datetime(2026, 4, day, tzinfo=UTC) for day in (1, 9))
    plot = record_plot([run(900, first), run(600, second)], None)
    corners = [(start.x, start.y) for start, _ in plot.lines]
    assert corners == [
        (first.timestamp(), 900),
        (second.timestamp(), 900),
        (second.timestamp(), 600),
        (plot.x.high, 600),
    ]


def test_thinning_many_samples_keeps_the_outlier():
    plot = samples_plot([1000] * 5001 + [90_000] + [1000] * 5000, run(1000))
    assert len(plot.points) <= MAX_POINTS + 2
    assert (5002, 90_000) in [(point.x, point.y) for point in plot.points]


def test_axes_have_units_and_round_ticks():
    def described(axis):
        return axis.label, [text for _, text in axis.ticks]

    linear = value_axis("latency", "ns", [2100, 2900])
    assert described(linear) == ("latency (µs)", ["2.0", "2.2", "2.4", "2.6", "2.8", "3.0"])
    assert linear.place(2500) == 50
    in_seconds = value_axis("score", "s", [7e-5, 1.8e-4])
    assert described(in_seconds) == ("score (µs)", ["50", "100", "150", "200"])
    wide = value_axis("latency", "ns", [4e3, 2e5])
    assert described(wide) == ("latency (µs, log scale)", ["3", "10", "30", "100", "300"])
    days = [datetime(2026, 5, day, tzinfo=UTC).timestamp() for day in (1, 4)]
    ticks = ["May 1", "May 2", "May 3", "May 4"]
    assert described(time_axis("observed", days)) == ("observed (2026)", ticks)
    hours = time_axis("observed", [3600, 19 * 3600])
    assert described(hours)[1] == ["06:00", "12:00", "18:00"]


def test_a_name_stays_text_in_bibtex():
    citation = cite(
        run(author=r"A_B & \input{x", **RANKED),
        "RMSNorm",
        "n_rows=8",
        "NVIDIA",
        "https://example.org/",
        date(2026, 9, 1),
    )
    assert r"author = {{A\_B \& \textbackslash{}input\textbraceleft{}x}}," in citation.bibtex
    assert (
        r"title = {{RMSNorm on NVIDIA B200, at n\_rows=8: 25.8 \textmu{}s, median}},"
        in citation.bibtex
    )
    assert citation.bibtex.count("{") == citation.bibtex.count("}")
