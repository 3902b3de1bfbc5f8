"""The field's words: what is the same thing under another name, and what says nothing."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from kernelfeed.catalog.authors import author_key

T = TypeVar("T")
_TOKEN = re.compile(r"[^\W_]+")
_LONGEST_PHRASE = 6


def tokens_of(text: str) -> list[str]:
    return _TOKEN.findall(author_key(text))


def joined(text: str) -> str:
    """`RMS-Norm`, `rms norm` and `rms_norm` are all `rmsnorm`."""
    return "".join(tokens_of(text))


def phrases_at(tokens: Sequence[str], start: int) -> Iterator[tuple[str, int]]:
    """The tokens from `start` on, joined, with where each phrase ends. The longest comes first."""
    for end in range(min(len(tokens), start + _LONGEST_PHRASE), start, -1):
        yield "".join(tokens[start:end]), end


def _by_spelling(table: Mapping[str, str]) -> dict[str, str]:
    return {
        joined(spelling): meaning
        for meaning, others in table.items()
        for spelling in (meaning, *others.split(","))
        if spelling.strip()
    }


# Operations' names and questions both go through this table.
SYNONYMS = _by_spelling(
    {
        "gemm": "matmul, mm, matrix multiply, matrix multiplication, matrix product, matrix mult,"
        "matrix matrix multiplication, multiply matrices, sgemm, hgemm, dgemm",
        "gemv": "matvec, matrix vector, matrix vector multiply, matrix vector multiplication,"
        "matrix vector product",
        "grouped": "group",
        "blockwise": "block scale, block scaled, block scaling",
        "norm": "normalization, normalisation, normalize",
        "rmsnorm": "rms normalization, rms normalisation, rms layer norm, root mean square,"
        "root mean square norm, root mean square normalization,"
        "root mean square layer normalization",
        "layernorm": "layer normalization, layer normalisation",
        "groupnorm": "group normalization",
        "batchnorm": "batch normalization",
        "attention": "attn, flash attention, flash attn, fa2, fa3, fa4, fmha, sdpa, mha,"
        "scaled dot product attention",
        "gqa": "grouped query, group query",
        "mla": "multi head latent, multi latent",
        "moe": "mixture of experts, mixture of expert",
        "rope": "rotary, rotary embedding, rotary position embedding, rotary positional embedding",
        "mlp": "ffn, feed forward",
        "silu": "swish",
        "conv": "convolution, convolutional",
        "conv1d": "1d conv, 1d convolution",
        "conv2d": "2d conv, 2d convolution",
        "conv3d": "3d conv, 3d convolution",
        "prefixsum": "cumsum, cumulative sum, prefix scan, inclusive scan",
        "reduction": "reduce",
        "vectoradd": "vector addition, vec add, elementwise add, elementwise addition, add vectors",
        "grayscale": "greyscale, rgb to gray, rgb to grey",
        "trimul": "triangle multiplicative update, triangular multiplicative update,"
        "triangle multiplication, triangular multiplication",
        "quantization": "quant, quantize, quantized, quantisation, quantise, quantised",
        "projection": "proj",
        "embedding": "embed",
        "backward": "bwd, backprop, backwards",
        "forward": "fwd",
        "decode": "decoding",
        "sort": "sorting",
        "routing": "router",
        "topk": "",
        "topp": "nucleus",
        "crossentropy": "xent, cross entropy loss",
        "alltoall": "all2all, a2a",
        **dict.fromkeys(("allgather", "allreduce", "reducescatter"), ""),
        "deltanet": "gdn, delta rule",
        "ssm": "state space",
        "paged": "paging",
        "ragged": "",
        "varlen": "variable length",
    }
)
# An operation that has the first word in its name also answers to the others.
IMPLIES = {
    "gqa": ("attention",),
    "mla": ("attention",),
    "deltanet": ("gated",),
    "ragged": ("varlen",),
    "prefixsum": ("scan", "sum"),
    "swiglu": ("silu",),
    "mamba": ("ssm",),
    "mamba2": ("ssm",),
}
# These name a computation, so a question that has one is not answered as if it had not.
COMPUTATIONS = frozenset(SYNONYMS.values()) | frozenset(
    """
    argmax argmin avgpool cholesky dequant dequantize dropout eigh elu fft geglu gelu hardswish
    hardtanh lora lstm maxpool mish pooling qr relu selu sigmoid softmax softplus softsign spmm spmv
    stencil svd swiglu tanh transpose
    """.split()  # noqa: SIM905
)
FILLER = frozenset(
    """
    a about all also am an and any anyone anything are as at available be been benchmark benchmarks
    best better but by can card compare could current currently data did do does doing done dtype
    efficient fast faster fastest find for forward from get give go good got gpu gpus great hardware
    has have hello help here hey hi how i if im impl implementation implementations in inference
    input inputs into is it its just kernel kernels know known latency latest leader leaderboard
    leaders leading leads let like list ll look looking lowest m me measured model models most my
    need needs new now of ok on one op operation operator ops optimal optimised optimized or our
    over pass perf performance performant pick please pls possible precision quick quickest rank
    ranking rankings re really recommend recommended record records result results right run running
    runs s see shape shapes should show size sizes so solution solutions some something sota speed
    speediest standings suggest t tell tensor tensors than thank thanks that the their them there
    these they this those time times to today top try type u up us use used using ve version versus
    via vs want was way we what whats when where which who whose will winner wins with workload
    would written x you your
    """.split()  # noqa: SIM905
)
NEGATIONS = frozenset({"no", "non", "not", "without", "except", "excluding"})
# "The top 3" and "the 5 fastest" ask for standings, and give no size.
SUPERLATIVES = frozenset({"top", "best", "fastest"})

DTYPES = _by_spelling(
    {
        "fp64": "float64, f64, double",
        "fp32": "float32, f32, float, single precision, full precision",
        "tf32": "",
        "fp16": "float16, f16, half",
        "bf16": "bfloat16, bfloat",
        "fp8": "float8, f8",
        "e4m3": "fp8 e4m3, float8 e4m3, e4m3fn, fp8 e4m3fn, float8 e4m3fn",
        "e4m3fnuz": "fp8 e4m3fnuz, float8 e4m3fnuz",
        "e5m2": "fp8 e5m2, float8 e5m2",
        "mxfp8": "",
        "fp6": "",
        "fp4": "float4, 4 bit, e2m1, fp4 e2m1, float4 e2m1fn, float4 e2m1fn x2",
        "nvfp4": "",
        "mxfp4": "",
        "int4": "",
        "int8": "i8",
        "uint8": "u8",
        "int32": "i32",
        "int64": "i64",
    }
)
# Each is also a case of these.
WIDER_DTYPES = {
    "e4m3": ("fp8",),
    "e4m3fnuz": ("e4m3", "fp8"),
    "e5m2": ("fp8",),
    "mxfp8": ("fp8",),
    "nvfp4": ("fp4",),
    "mxfp4": ("fp4",),
}
LAYOUTS = _by_spelling({"row_major": "", "col_major": "column major"})

# Known even to a catalog that has none, so that asking for one is not taken for a size: `h200`.
GPU = re.compile(
    r"a10g?|a[348]0|a[18]00|h[128]00|gh200|g?b[123]00|gb10|l4|l40s?|t4|[pv]100"
    r"|mi\d{3}[ax]?|rtx\d{4}|[345]0[6-9]0|cpu"
)
GPU_VARIANT = re.compile(r"\d+gb|hbm\d?e?|sxm\d?|pcie|nvl")
VENDORS = _by_spelling({"nvidia": "geforce", "amd": "instinct, rocm, radeon", "intel": ""})
ARCHITECTURE = re.compile(r"sm(\d{2,3})[af]?|gfx\d{2,4}a?")
ARCHITECTURES = {
    "ampere": ("sm_80", "sm_86"),
    "lovelace": ("sm_89",),
    "adalovelace": ("sm_89",),
    "hopper": ("sm_90",),
    "blackwell": ("sm_100", "sm_103", "sm_120"),
    "cdna3": ("gfx942",),
    "cdna4": ("gfx950",),
}
SOURCES = _by_spelling(
    {
        "gpumode": "kernelbot",
        "solexecbench": "sol",
        "flashinfer": "flashinfer bench",
        "liger": "",
        "kernelbench": "",
    }
)
LANGUAGES = _by_spelling(
    {
        "triton": "",
        "python": "",
        "cuda": "in cuda, cuda c, cuda cpp",
        "hip": "",
        "torch": "pytorch",
        "cute": "cute dsl",
        **dict.fromkeys(("cutlass", "cutile", "cudnn", "cublas", "tilelang", "helion"), ""),
    }
)
PERMISSIVE = ("apache-2.0", "mit", "bsd-2-clause", "bsd-3-clause", "isc", "zlib", "bsl-1.0")
# As (filter, value).
POLICIES = {
    joined(spelling): meaning
    for meaning, spellings in {
        ("source", True): "code, source, source code, open source",
        ("trust", "reproducible"): "reproducible",
        ("trust", "verified"): "verified, checked, confirmed, trusted",
        ("trust", "replicated"): "replicated",
        ("license", "permissive"): "permissive, permissive license, permissive licence,"
        "permissively licensed, commercial use, commercially",
        ("license", "apache-2.0"): "apache, apache 2, apache 2.0, apache license, apache licensed",
        ("license", "mit"): "mit, mit license, mit licence, mit licensed",
        ("installable", True): "installable",
        ("deployable", True): "deployable",
    }.items()
    for spelling in spellings.split(",")
}

# Sources name one size in many ways. A name stands for the first of its line that an operation has.
AXES = [
    [joined(name) for name in line.split(",")]
    for line in (
        "batch size, batch, bs, bsz, b",
        "seq len, seq, sequence length, seq length, context length, total seq len, s, t",
        "hidden size, hidden dim, hidden dimension, hidden, d hidden, d model, dim, cols, h",
        "num heads, heads, n heads, num qo heads, num attention heads, num q heads",
        "num kv heads, kv heads, num key value heads, kv",
        "head dim, head size, head dimension, d",
        "page size, ps",
        "num tokens, tokens, rows, batch size, m",
        "num experts, experts, n routed experts, e",
        "intermediate size, intermediate, i",
        "vocab size, vocab",
        "top k, num experts per tok",
    )
]
AXIS_NAMES = frozenset(name for line in AXES for name in line) - {"s", "t", "i", "e"} | {"n", "k"}
# These may follow their number: "32 heads".
COUNTED_AXES = frozenset({"heads", "kvheads", "tokens", "rows", "cols", "experts"})
# `h4096`, as operations' names write a size. `v2` is a version.
SIZED = re.compile(r"(?!v\d$)(bs|kv|ps|ng|kg|ckv|kpe|qk|vo|rd|topk|[bdeghikmnsv])(\d{1,12})")


def canonical(tokens: Sequence[str]) -> list[str]:
    """Each phrase that has a usual name, or is a dtype, as that name."""
    words, start = [], 0
    while start < len(tokens):
        known = (
            (word, end)
            for phrase, end in phrases_at(tokens, start)
            if (word := meaning_of(phrase, SYNONYMS) or DTYPES.get(phrase))
        )
        word, start = next(known, (singular(tokens[start]), start + 1))
        words.append(word)
    return words


def meaning_of(phrase: str, table: Mapping[str, T]) -> T | None:
    return table.get(phrase) or table.get(singular(phrase))


def singular(word: str) -> str:
    return word[:-1] if len(word) > 3 and word[-1] == "s" and word[-2] not in "aisu" else word
