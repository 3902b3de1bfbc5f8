import json
from dataclasses import fields

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelfeed.sources.mapped import Candidate, Observed
from kernelfeed.sources.sol_execbench.manifests import project
from kernelfeed.sources.sol_execbench.mappers import ListMapper
from tests.support import sol


def outcome(row, **kernel):
    mapper = ListMapper(json.dumps({"kernel": sol.kernel(**kernel)}))
    return mapper.map(json.dumps(row)).outcome


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"submission_mode": "private"}, "PRIVATE"),
        ({"is_disqualified": True}, "DISQUALIFIED"),
        ({"status": "PENDING_RESULT", "latency_ms": None, "is_correct": None}, "UNFINISHED"),
        ({"status": "SOMETHING_NEW"}, "UNFINISHED"),
        ({"status": "FAILED"}, "FAILED"),
        ({"is_correct": False}, "INCORRECT"),
        ({"latency_ms": 0}, "NO_LATENCY"),
    ],
)
def test_a_row_that_does_not_count_is_skipped_by_reason(changes, reason):
    assert outcome(sol.row(1, 0.1) | changes).reason == reason


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"finished_at": None, "submitted_at": None}, "neither finished_at nor submitted_at"),
        ({"finished_at": "yesterday"}, "not an ISO 8601 time"),
        ({"latency_ms": float("nan")}, "latency_ms"),
        ({"latency_ms": "0.1"}, "latency_ms"),
        ({"latency_ms": 1e305}, "out of range"),
        ({"is_correct": "false"}, "is_correct"),
        ({"kernel_id": 2}, "in the list of kernel 1"),
        ({"gpu_type": None}, "must name its GPU"),
    ],
)
def test_a_malformed_row_is_refused_with_its_cause(changes, cause):
    with pytest.raises(ValueError, match=cause):
        outcome(sol.row(1, 0.1) | changes)


def test_absent_facts_have_their_stand_ins():
    candidate = outcome(sol.row(1, 0.1, finished_at=None, evaluation_stack_version=None))
    assert candidate.run.manifest.spec.observed_at == "2026-05-01T00:00:00.000Z"
    assert candidate.protocol.manifest.spec.harness.version == "unknown"


@pytest.mark.parametrize(
    ("latency", "kernel", "implausible"),
    [
        (0.0009, {}, True),
        (0.001, {}, False),
        (0.0009, {"sol_is_dummy": True}, False),
        (0.0009, {"workloads": [{"axes": {"rows": 1}, "sol_ms": 1}, {"axes": {"rows": 2}}]}, False),
    ],
)
def test_beating_every_cases_bound_is_implausible(latency, kernel, implausible):
    assert outcome(sol.row(1, latency), **kernel).implausible is implausible


def test_authors_with_one_slug_stay_apart():
    projects = [project(name) for name in ("张伟", "李娜", "A.B", "a b", "x" * 300, "x" * 301)]
    assert (
        len({p.digest for p in projects}) == len({p.manifest.metadata.name for p in projects}) == 6
    )


NUMBERS = (
    st.none() | st.integers(-(2**70), 2**70) | st.floats() | st.sampled_from([2.0, 1e-6, 1e16])
)
WORDS = st.text(st.characters(), max_size=8) | st.text(min_size=195, max_size=205)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.fixed_dictionaries(
        {},
        optional={
            "username": WORDS,
            "worker_id": st.none() | WORDS,
            "finished_at": st.datetimes().map(str),
            "id": st.integers(0, 2**63 - 1),
            "latency_ms": st.floats(0, 1e11),
            **dict.fromkeys(("sol_score", "avg_speedup", "fast_1_count", "fast_1_total"), NUMBERS),
        },
    )
)
def test_a_row_maps_the_same_whether_or_not_it_is_the_one_that_is_validated(changes):
    def mapped(after):
        mapper = ListMapper(json.dumps({"kernel": sol.kernel()}))
        try:
            *_, last = [mapper.map(json.dumps(row)) for row in (*after, sol.row(1, 0.1) | changes)]
        except ValueError:
            return ["refused"]
        return [getattr(last, field.name) for field in fields(last)]

    first, second = mapped(after=[]), mapped(after=[sol.row(2, 0.2)])
    assert first == second
    if isinstance(candidate := second[0], Candidate):
        assert candidate.observed == Observed.of(candidate.run)
