"""Figures, names and digests as people see them."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

from kernelfeed.models.runs import Run
from kernelfeed.text import NANOSECONDS, format_measurement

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
ABSENT = "–"
_PRECISE = 6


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


def reference_in(typed: str) -> str:
    """A run's id or digest, also where it is typed as a link to its page."""
    return re.sub(r"^.*/runs/([^/?#]*).*", r"\1", typed.strip())


def as_digest(typed: str) -> str:
    """A digest or a prefix as it is stored, however it was typed."""
    return "sha256:" + typed.lower().removeprefix("sha256:")


def result(run: Run, among: Sequence[Run] = ()) -> str:
    """With more digits if it would read the same as another of these that differs."""
    if run.primary is None:
        return ABSENT
    value, unit = run.primary.value, run.primary.unit
    text = format_measurement(value, unit)
    # Only a value within a rounding can read the same.
    close = (
        other.value
        for each in among
        if (other := each.primary) and 0 < abs(other.value - value) <= abs(value) / 10
    )
    return precise(run, among) if any(format_measurement(v, unit) == text for v in close) else text


def precise(run: Run, among: Iterable[Run] = ()) -> str:
    """With more digits, and with as many as it takes to tell it from those that differ."""
    if run.primary is None:
        return ABSENT
    others = {each.primary.value for each in among if each.primary} - {run.primary.value}
    for digits in range(_PRECISE, 17):
        text = _figure(run.primary.value, run.primary.unit, digits)
        if all(_figure(other, run.primary.unit, digits) != text for other in others):
            break
    return text


def _figure(value: float, unit: str, digits: int) -> str:
    if unit in NANOSECONDS:
        value, unit = value * NANOSECONDS[unit], "ns"
        for larger in ("µs", "ms", "s"):
            if abs(value) >= 1000:
                value, unit = value / 1000, larger
    return f"{value:,.{digits}g} {unit}"


def duration(nanoseconds: float | None) -> str:
    return ABSENT if nanoseconds is None else format_measurement(nanoseconds, "ns")


def number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.6g}"


def percent(fraction: float | None) -> str:
    """One that is not zero never reads as zero."""
    if fraction is None:
        return ABSENT
    decimals = -math.floor(math.log10(abs(fraction) * 100)) if 0 < abs(fraction) < 0.0005 else 1
    return f"{fraction:.{decimals}%}"


def behind(value: float | None, base: float | None) -> str:
    """How a value stands to another: +4.2%, or 3.10× once it is more than double."""
    if value is None or base is None or base <= 0:
        return ABSENT
    ratio = value / base
    if ratio >= 2:
        return times(ratio)
    return ("\N{MINUS SIGN}" if ratio < 1 else "+") + percent(abs(ratio - 1))


def times(ratio: float) -> str:
    return f"{ratio:,.{2 if ratio < 10 else 1 if ratio < 100 else 0}f}×"


def day(moment: datetime) -> str:
    return moment.date().isoformat()


def minute(moment: datetime) -> str:
    return f"{day(moment)} {moment:%H:%M} UTC"


def elapsed(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:,.0f} {unit}"
    return f"{max(0, seconds):.0f} s"


def ago(moment: datetime) -> str:
    return f"{elapsed((datetime.now(UTC) - moment).total_seconds())} ago"


def unique_names(titles: Mapping[str, str]) -> dict[str, str]:
    """By slug. Operations that would read alike keep their source's number, or else their slug."""
    names = {slug: readable_name(title) for slug, title in titles.items()}
    for mark in (_source_number, str):
        uses = Counter(name.casefold() for name in names.values())
        for slug, name in names.items():
            if uses[name.casefold()] > 1 and (marked := mark(slug)):
                names[slug] = f"{readable_name(titles[slug])} ({marked})"
    return names


def _source_number(slug: str) -> str | None:
    return found[0][:-1] if (found := _NUMBER.match(slug)) else None
