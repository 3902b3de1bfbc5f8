import pytest

from kernelfeed.catalog.comparison import Conditions, first_mismatch, primary_measurement
from kernelfeed.manifests.run import Observation


def observation(**facts):
    parts = ("implementation", "workload", "protocol", "environment")
    spec = {f"{part}Digest": "sha256:" + "1" * 64 for part in parts}
    return Observation.model_validate(
        spec | {"status": "passed", "observedAt": "2026-08-01T12:00:00Z"} | facts
    )


@pytest.mark.parametrize(
    ("statistic", "latency", "value"),
    [
        ("mean", {"mean": 1, "median": 2}, 1),
        ("median", {"mean": 1, "median": 2}, 2),
        ("minimum", {"mean": 1, "median": 0}, 0),
        ("mean", {"median": 2}, 2),
        ("median", {"mean": 1}, 1),
    ],
)
def test_the_primary_value_of_a_timing(statistic, latency, value):
    run = observation(timing={"primaryStatistic": statistic, "latencyNs": latency})
    assert primary_measurement(run).value == value


def test_without_timing_the_first_measurement_is_primary():
    measurements = [{"metric": m, "unit": "s", "statistic": "geomean", "value": 0.5} for m in "ab"]
    assert primary_measurement(observation(measurements=measurements)).metric == "a"
    assert primary_measurement(observation()) is None


def test_the_first_mismatch_is_named():
    same = Conditions(*"abcdef")
    assert first_mismatch([same, same]) is None
    assert first_mismatch([same, same, same._replace(protocol="x", metric="y")]) == "protocol"
