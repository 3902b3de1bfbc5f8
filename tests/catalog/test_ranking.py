from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pytest

from kernelfeed.catalog.ranking import Contender, improvement, rank_of, record_history, tie_floors
from kernelfeed.catalog.state import evidence_level, ineligibility

START = datetime(2026, 1, 1, tzinfo=UTC)


def contender(value, low=None, high=None, day=0):
    return Contender(value, START + timedelta(days=day), f"{value}-{day}-{low}", low, high)


def ranks(contenders, comparison):
    floors = tie_floors(contenders, comparison)
    return [rank_of(each.value, floors) for each in contenders]


def test_ranks_are_dense_and_lower_is_better():
    assert ranks([contender(v) for v in (30, 20, 10, 20)], "source_native") == [3, 2, 1, 2]


def test_intervals_tie_only_in_a_strict_group():
    runs = [contender(10, 9, 12), contender(11, 12, 13)]
    assert ranks(runs, "strict_exact") == [1, 1]
    assert ranks(runs, "source_native") == [1, 2]


def test_a_tie_does_not_grow_by_a_chain_of_overlaps():
    runs = [
        contender(10, 9, 11),
        contender(12, 10, 14),
        contender(13, 12, 15),
        contender(14, 13, 16),
    ]
    assert ranks(runs, "strict_exact") == [1, 1, 2, 2]


def test_a_run_without_an_interval_ties_only_on_its_value():
    runs = [contender(10, 5, 20), contender(11), contender(11, 5, 20), contender(12, 5, 20)]
    assert ranks(runs, "strict_exact") == [1, 2, 2, 3]


def test_only_a_strictly_lower_value_is_a_record():
    runs = [contender(value, day=day) for day, value in enumerate((50, 60, 50, 40, 45, 39))]
    assert record_history(runs) == [runs[0], runs[3], runs[5]]
    assert record_history(reversed(runs)) == record_history(runs)


def test_of_two_runs_at_one_instant_only_the_better_is_a_record():
    assert record_history([contender(9), contender(8)]) == [contender(8)]


def test_record_history_equals_the_published_one(kernelindex_tables):
    groups = defaultdict(list)
    for run in kernelindex_tables["benchmark_runs"]:
        if run["status"] == "passed":
            observed = datetime.fromisoformat(run["observedAt"])
            groups[run["comparisonKey"]].append(Contender(run["primaryValue"], observed, run["id"]))
    ours = {record.digest for runs in groups.values() for record in record_history(runs)}
    assert ours == {event["runId"] for event in kernelindex_tables["record_events"]}
    assert len(ours) == 2948


def test_improvement_is_the_fraction_saved():
    assert (improvement(100, 75), improvement(100, 150), improvement(0, 1)) == (0.25, -0.5, None)


def test_every_reason_for_having_no_rank_is_named():
    assert ineligibility(status="passed", has_primary=True) == []
    everything = dict.fromkeys(("retracted", "superseded", "implausible", "disputed"), True)
    assert ineligibility(status="timeout", has_primary=False, **everything) == [
        "STATUS_TIMEOUT",
        "RETRACTED",
        "SUPERSEDED",
        "MISSING_PRIMARY_METRIC",
        "IMPLAUSIBLE",
        "DISPUTED",
    ]


@pytest.mark.parametrize(
    ("facts", "level"),
    [
        ({}, "reported"),
        ({"has_source": True, "has_exact_identity": True}, "reported"),
        (
            {"has_source": True, "has_exact_identity": True, "has_samples_or_logs": True},
            "reproducible",
        ),
        ({"confirming_operators": ["lab", "lab"]}, "verified"),
        ({"confirming_operators": ["lab", "other lab"]}, "replicated"),
    ],
)
def test_evidence_follows_from_facts(facts, level):
    assert evidence_level(**facts) == level
