import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelfeed.catalog.search.question import FILLER, Lexicon, parse
from kernelfeed.display.labels import unique_names
from kernelfeed.errors import InvalidError

LEXICON = Lexicon(gpus=frozenset({"z9"}), models=frozenset({"llama", "llama3", "llama31"}))


def terms(question):
    return [term[:2] for term in parse(question, LEXICON) if term.field != FILLER]


@pytest.mark.parametrize(
    ("meaning", "spellings"),
    [
        (("word", "gemm"), ["GEMMs", "matmul", "mat-mul", "the fastest matrix multiplication?"]),
        (("word", "rmsnorm"), ["RMSNorm", "rms_norm", "RMS normalisation"]),
        (("dtype", "fp16"), ["half", "float16", "FP 16", "dtype=half", "half-precision"]),
        (("gpu", ("h100",)), ["H100", "H-100", "h100s", "gpu: H100"]),
        (("gpu", ("mi300x",)), ["MI300", "mi 300x"]),
        (("gpu", ("z9",)), ["Z9"]),
        (("gpu", ("a100", "h100")), ["A100 vs. H100"]),
        (("arch", ("sm_90",)), ["sm_90", "SM90a", "Hopper", "arch:sm90"]),
        (
            ("shape", (128, 4096)),
            ["[128,4096]", "(128, 4096)", "128x4096", "128 × 4k", "shape=128x4096"],
        ),
        (("axis", ("m", 128)), ["m=128", "M: 128", "m = 128,", "m128", "m 128"]),
        (
            ("axis", ("batch_size", 20000)),
            ["batch_size=20,000", "batch size of 20,000", "batch size = 20000"],
        ),
        (("axis", ("heads", 32)), ["32 heads"]),
        (("cuda", 12), ["cuda:12", "CUDA 12.8", "cuda=12.8"]),
        (("model", "llama31"), ["Llama 3.1", "model:llama-3.1"]),
        (("source", True), ["with code", "open-source", "source:true"]),
        (("license", "permissive"), ["permissively licensed", "licence:permissive"]),
        (("author", "a b"), ['author:"A B"', "author:“A B”"]),
    ],
)
def test_spellings_of_one_thing_are_one_term(meaning, spellings):
    assert [terms(spelling) for spelling in spellings] == [[meaning]] * len(spellings)


@pytest.mark.parametrize(
    ("question", "says"),
    [
        ("gemm m>128", "is a range"),
        ("gemm m <= 128", "is a range"),
        ("gemm m=128..256", "is a range"),
        ("gemm m=128-256", "is a range"),
        ("gemm dtpye:fp8", "Did you mean dtype?"),
        ("gemm m=large", "takes a whole number"),
        ("gemm trust:high", "reported, reproducible"),
        ("gemm installable:maybe", "true, false"),
        ("x" * 501, "at most 500"),
    ],
)
def test_what_cannot_be_answered_is_refused_with_its_cause(question, says):
    with pytest.raises(InvalidError, match=says.replace("?", r"\?")):
        parse(question, LEXICON)


@given(
    st.lists(
        st.sampled_from(
            [
                *[
                    "m",
                    "k",
                    "x",
                    "1",
                    "0",
                    "٣",
                    "²",
                    ":",
                    "=",
                    ",",
                    "[",
                    "]",
                    "(",
                    '"',
                    ".",
                    "-",
                    "gpu",
                    "cuda",
                    "shape",
                    "of",
                ],
                " ",
            ]
        )
    )
    | st.text()
)
def test_any_text_gives_terms_or_a_refusal(pieces):
    try:
        found = parse("".join(pieces), LEXICON)
    except InvalidError as error:
        found = [error.code]
    assert all(found)


def test_no_two_operations_have_one_name():
    titles = {"025-rmsnorm-h4096": "025_rmsnorm_h4096", "rmsnorm-h4096": "rmsnorm_h4096"}
    titles |= {"a-sort": "Sort", "b-sort": "sort", "001-rope": "001_rope"}
    assert list(unique_names(titles).values()) == [
        *("RMSNorm h4096 (025)", "RMSNorm h4096", "Sort (a-sort)", "Sort (b-sort)", "RoPE")
    ]
