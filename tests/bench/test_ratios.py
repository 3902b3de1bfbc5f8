"""The A/B statistic, on made-up samples whose true ratio is known."""

import random

import pytest

from kernelfeed.benchmarking.ratios import ratio_of


def pairs(seed, truth):
    """The machine's speed wanders threefold, and one call in ten waits for a core."""
    draw, pace, found = random.Random(seed), 1.0, []
    for _ in range(300):
        pace = draw.uniform(1, 3) if draw.random() < 0.02 else pace
        waits = [draw.uniform(0, 4e6) * (draw.random() < 0.1) for _ in range(2)]
        times = (1e5 * each * pace * draw.lognormvariate(0, 0.1) for each in (truth, 1))
        found.append([round(time + wait) for time, wait in zip(times, waits, strict=True)])
    return zip(*found, strict=True)


@pytest.mark.parametrize(("truth", "failures"), [(0.8, 0), (1, 0), (1.2, 100)])
def test_the_interval_holds_the_true_ratio_and_decides_the_gate(truth, failures):
    found = [ratio_of(*pairs(seed, truth)) for seed in range(100)]
    assert sum(each.confidence95[0] <= truth <= each.confidence95[1] for each in found) >= 95
    assert sum(each.exceeds(5) for each in found) == failures


def test_a_ratio_past_the_gate_fails_it_only_if_its_interval_is_too():
    found = ratio_of([106_000] * 100, [100_000] * 100)
    assert (found.ratio, found.difference) == (pytest.approx(1.06), "slower")
    assert not found.exceeds(5)
    assert ratio_of([101] * 100, [100] * 100).difference == "none"
