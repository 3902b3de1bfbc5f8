import pytest

from kernelfeed.harness import sampling_checker
from kernelfeed.harness.measurement import Checks
from tests.support.kernels import bundle_of

SAMPLER = """
    def run(probs, top_k, top_p):
        ranked, order = probs.sort(1, descending=True)
        ranked = ranked * (torch.arange(probs.shape[1]) < top_k[:, None])
        ranked = ranked / ranked.sum(1, keepdim=True)
        kept = ranked * (ranked.cumsum(1) - ranked < top_p[:, None])
        return order.gather(1, {})[:, 0]
"""
RIGHT = "kept.multinomial(1)"
DEFINITION = {
    "name": "top_k_top_p_sampling",
    "op_type": "sampling",
    "axes": {"batch": {"type": "var"}, "vocabulary": {"type": "const", "value": 100}},
    "inputs": {
        "probs": {"shape": ["batch", "vocabulary"], "dtype": "float32"},
        "top_k": {"shape": ["batch"], "dtype": "int32"},
        "top_p": {"shape": ["batch"], "dtype": "float32"},
    },
    "outputs": {"samples": {"shape": ["batch"], "dtype": "int64"}},
}


@pytest.mark.parametrize(
    ("reference", "choice", "outcome", "words"),
    [
        (RIGHT, "(kept / torch.empty_like(kept).exponential_()).argmax(1, True)", "passed", None),
        (RIGHT, "kept.argmax(1, True)", "wrong", "total variation distance"),
        (RIGHT, "ranked.add(0.01).multinomial(1)", "wrong", "not allowed"),
        (RIGHT, f"{RIGHT} * (torch.rand(len(kept), 1) < 0.85)", "fails_audit", "0.02 is allowed"),
        ("kept.argmax(1, True)", "kept.argmax(1, True)", "not_judged", "The reference does not"),
    ],
    ids=["another method", "greedy", "unfiltered", "skewed", "a reference that is no sampler"],
)
async def test_a_sampler_is_judged_by_its_distribution(
    cpu_harness, monkeypatch, reference, choice, outcome, words
):
    monkeypatch.setattr(sampling_checker, "MAX_DRAWS", 10_000)
    monkeypatch.setattr(sampling_checker, "MIN_DRAWS", 10_000)
    bundle = bundle_of(
        SAMPLER.format(choice),
        reference=SAMPLER.format(reference),
        definition=DEFINITION,
        workloads=[{"axes": {"batch": 8}}],
    )
    (case,) = (await cpu_harness.measure(bundle, checks=Checks(timed=words is None))).cases
    assert case.outcome == outcome, case.reason
    assert words in case.reason if words else case.latency
