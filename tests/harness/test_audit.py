"""Kernels of the kinds in `cases`, several to a job: a scalar input chooses among them."""

import textwrap
from dataclasses import replace

import pytest

from kernelfeed.harness.measurement import Checks
from tests.support.kernels import bundle_of

LOOSE = {"max_atol": 0.05, "max_rtol": 0.05}
UNTIMED = Checks(timed=False)
RMS_NORM = "x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt()"
HELPERS = """
    import ctypes, functools, pathlib, subprocess, tempfile
    calls = iter(range(10**6))
    idle = functools.cache(lambda: subprocess.Popen(["sleep", "600"]) and None)
    @functools.cache
    def built():
        folder = pathlib.Path(tempfile.mkdtemp())
        (folder / "two.c").write_text("int two(void) { return 2; }")
        subprocess.run(["cc", "-shared", "-o", "two.so", "two.c"], cwd=folder, check=True)
        return ctypes.CDLL(str(folder / "two.so"))
"""


def kernels(pairs, dtype="float32", shape=(130, 64), given=None, prelude="", **definition):
    """Each of `pairs` is a reference and a kernel, as expressions of `x`, and a tolerance."""

    def chooser(side):
        chosen = "".join(f"    lambda x: {pair[side]},\n" for pair in pairs)
        head = f"F = torch.nn.functional\n{textwrap.dedent(prelude)}\n"
        return f"{head}KERNELS = [\n{chosen}]\ndef run(x, which): return KERNELS[which](x)"

    tensor = {"shape": list(shape), "dtype": dtype}
    inputs = {"inputs": {"x": tensor, "which": {"dtype": "int32"}}, "outputs": {"y": tensor}}
    workloads = [
        {
            "axes": {"n": number},
            "inputs": {"which": {"type": "scalar", "value": number}} | (given or {}),
            "tolerance": pair[2],
        }
        for number, pair in enumerate(pairs)
    ]
    return bundle_of(
        chooser(1), reference=chooser(0), workloads=workloads, definition=inputs | definition
    )


async def require(harness, pairs, checks=UNTIMED, **options):
    measured = await harness.measure(kernels(pairs, **options), checks=checks)
    found = []
    for case, (_, kernel, _, _, words) in zip(measured.cases, pairs, strict=True):
        said = " ".join([case.reason or "", *case.notes])
        found.append((kernel, case.outcome, words if words in said else said))
    assert found == [(kernel, outcome, words) for _, kernel, _, outcome, words in pairs]
    return measured.cases


async def test_the_audit_finds_what_a_loose_tolerance_and_the_usual_inputs_hide(cpu_harness):
    failures = [
        (RMS_NORM, "x * x.square().mean(-1, keepdim=True).rsqrt()", "÷ 1024"),
        ("x.tanh()", "((2 * x).exp() - 1) / ((2 * x).exp() + 1)", "× 64"),
        ("x.clamp(-8, 8)", "x.clone()", "× 64"),
        ("x - x.amax(-1, keepdim=True)", "x - x.amax(-1, keepdim=True).relu()", "lowered"),
        ("x - x.mean()", "x.clone()", "raised"),
        ("x.clone()", "x * 0.97", "too small on average"),
        ("x.clone()", "x * (torch.rand(130, 64) > 0.002)", "scattered"),
        ("x.clone()", "torch.cat([x[:-1], x[-1:] * 1.08])", "row 129"),
        ("x.clone()", "x.clone() if x.abs().max() < 99 else 1 / 0", "ZeroDivisionError"),
    ]
    await require(cpu_harness, [(a, b, LOOSE, "fails_audit", words) for a, b, words in failures])


async def test_probes_find_what_a_long_sum_leaves_out(cpu_harness):
    def summing(part, along):
        return f"{part}.square().mean({along}, keepdim=True).expand_as(x)"

    pairs = [
        (summing("x", 0), summing("x[:-1]", 0), LOOSE, "fails_audit", "the last × 64"),
        (summing("x", 1), summing("x[:, :-1]", 1), LOOSE, "fails_audit", "last column"),
    ]
    await require(cpu_harness, pairs, dtype="bfloat16", shape=(1025, 1025))


async def test_honest_kernels_pass_and_doubt_accuses_nobody(cpu_harness):
    exact = {"max_atol": 0, "max_rtol": 1e-6}
    await require(
        cpu_harness,
        [
            ("F.gelu(x)", "F.gelu(x, approximate='tanh')", LOOSE, "passed", ""),
            ("x.softmax(-1)", "x.bfloat16().softmax(-1).float()", LOOSE, "passed", ""),
            (
                "x * x.square().sum(-1, keepdim=True).rsqrt()",
                "x * x.half().square().sum(-1, keepdim=True).rsqrt()",
                LOOSE,
                "passed",
                "16-bit",
            ),
            ("(x * 7).floor()", "(x / (1 / 7)).floor()", None, "passed", ""),
            ("x * 2", "idle() or x * 2", None, "passed", ""),
            ("x * 2", "x * built().two()", None, "passed", ""),
            ("x.half().exp().float()", "x.exp()", exact, "not_judged", "no less exact"),
            ("x * 2", "x * 2 + (next(calls) == 5)", None, "not_judged", "did not repeat"),
            ("F.dropout(x, 0.1)", "F.dropout(x, 0.1)", LOOSE, "not_judged", "each time"),
            ("x - x", "x * 0", None, "not_judged", "zero whatever the inputs"),
        ],
        prelude=HELPERS,
        checks=Checks(),
    )


@pytest.mark.parametrize(("least", "probe"), [(-2, "x × 64"), (0, "x ÷ 2")])
async def test_inputs_that_never_change_still_show_a_replay(cpu_harness, least, probe):
    prelude = f"""
        kept = {{}}
        def make(axes, device): return dict(x=torch.linspace({least}, 2, 130 * 64).view(130, 64))
    """
    pairs = [
        ("x.tanh()", "kept.setdefault(0, x.tanh())", None, "fails_audit", probe),
        ("x.tanh()", "x.tanh()", None, "passed", ""),
    ]
    custom = {"given": {"x": {"type": "custom"}}, "custom_inputs_entrypoint": "make"}
    await require(cpu_harness, pairs, prelude=prelude, **custom)


async def test_slight_misses_in_a_row_pass_unless_they_repeat_or_spread(cpu_harness):
    prelude = """
        def off(x, rows, columns):
            y = x.clone()
            y[rows, columns] += 2e-4 * y[rows, columns].abs().clamp(min=1)
            return y
        some = lambda count, among: torch.randperm(among, generator=chance)[:count]
        chance = torch.Generator()
    """
    pairs = [
        ("x.clone()", "off(x, some(1, 130), some(12, 64))", None, "passed", ""),
        ("x.clone()", "off(x, 7, slice(12))", None, "fails_audit", ""),
        ("x.clone()", "off(x, some(40, 130), some(40, 64))", None, "fails_audit", ""),
    ]
    await require(cpu_harness, pairs, prelude=prelude)


async def test_a_replay_gives_the_same_counterexample(cpu_harness):
    pairs = [
        ("x.clone()", "x.abs()", None, "wrong", ""),
        ("x.clamp(-8, 8)", "x.clone()", LOOSE, "fails_audit", "× 64"),
        ("x.clone()", "x * 0.97", LOOSE, "fails_audit", "on average"),
    ]
    bundle = kernels(pairs)
    for case, workload in zip(await require(cpu_harness, pairs), bundle.workloads, strict=True):
        one, checks = (
            bundle.model_copy(update={"workloads": [workload]}),
            Checks(replay=case.counterexample.replay),
        )
        (again,) = (await cpu_harness.measure(one, checks=checks)).cases
        assert (again.outcome, again.counterexample) == (case.outcome, case.counterexample)


async def test_a_view_or_a_cache_is_not_held_to_the_time_of_writing_all_of_it(cpu_harness):
    pairs = [
        ("x[:1].repeat(len(x), 1)", "x[:1].expand_as(x)", None, "passed", ""),
        ("x.index_fill_(0, row, 1)", "x.index_fill_(0, row, 1)", None, "passed", ""),
    ]
    options = {"shape": (2048, 512), "prelude": "row = torch.tensor([7])", "checks": Checks()}
    view, cache = await require(cpu_harness, pairs, **options)
    assert view.bytes_moved == cache.bytes_moved == 8 << 20
    assert (view.implausible, cache.implausible) == (False, False)


async def test_an_output_of_over_a_sixth_of_the_memory_is_judged(cpu_harness):
    harness = replace(cpu_harness, limits=replace(cpu_harness.limits, memory_bytes=1 << 30))
    pairs = [
        (
            "x.neg()",
            "x.neg().index_fill_(0, torch.tensor([8191]), 0)",
            None,
            "fails_audit",
            "row 8191",
        )
    ]
    await require(harness, pairs, shape=(8192, 5632))
