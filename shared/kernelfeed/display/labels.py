"""What operations, statistics and digests are called when people read them."""

import re

from kernelfeed.models.runs import Run

_TERMS = """
    AdaLN ALiBi AltUp AMD ConvNeXt ConvNeXtV2 CPU CUDA DeepSeek DeltaNet DSA FFN FFT Flux GDN GeGLU
    GELU GEMM GEMV Gaussian GIT GPU GQA GRN GroupNorm Hyena IoU KV LayerNorm LM LoRA Mamba Mamba2
    MHA MLA MLP MM MoE MQA MTP NCHW NeoX NHWC QK QKV ReLU ResNet RFFT RGB RMS RMSNorm RoPE SAM
    SDPA SiLU SSM SSU SwiGLU TriMul TRTLLM UNet VAE ViT Whisper YaRN
"""
_SPELLINGS = {term.lower(): term for term in _TERMS.split()} | {"gpumode": "GPU MODE"}
_STATISTICS = {"geomean": "geometric mean", "unspecified": "statistic not given"}
# FP8, NVFP4, BF16, E2M1, 2D
_CAPITALS = re.compile(r"(nv|mx)?(fp|bf|tf|int)\d+|e\dm\d|\dd")
_NUMBER = re.compile(r"\d+[_-](?=\w)")


def readable_name(name: str) -> str:
    """`038_flux_multi_head_rmsnorm_qk`, or its slug, is "Flux multi head RMSNorm QK"."""
    if " " in name:
        return name
    number = _NUMBER.match(name)
    words = [_spelled(word) for word in re.split("[_-]+", name[number.end() if number else 0 :])]
    text = " ".join(filter(None, words)) or name
    return text[:1].upper() + text[1:]


def _spelled(word: str) -> str:
    return word.upper() if _CAPITALS.fullmatch(word) else _SPELLINGS.get(word.lower(), word)


def statistic_of(run: Run) -> str | None:
    """SOL-ExecBench's leaderboard gives a geometric mean, which a manifest has to call `mean`."""
    if run.primary is None:
        return None
    submitted = run.source == "sol-execbench" and (run.external_id or "").startswith("submission/")
    statistic = run.primary.statistic
    return statistic_name("geomean" if submitted and statistic == "mean" else statistic)


def statistic_name(statistic: str) -> str:
    return _STATISTICS.get(statistic) or statistic.replace("_", " ")


def case_of(workload: str) -> str | None:
    """The sizes, such as `rows=8`, with which the title of a single case ends."""
    end = workload.rpartition(" · ")[2]
    return end if "=" in end else None


def short(digest: str) -> str:
    """A prefix that commands and routes accept."""
    return digest.removeprefix("sha256:")[:10]


def as_digest(typed: str) -> str:
    """A digest or a prefix as it is stored, however it was typed."""
    return "sha256:" + typed.lower().removeprefix("sha256:")
