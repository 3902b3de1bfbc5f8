"""A badge for a README."""

from html import escape

from kernelfeed.display.wording import flag, words
from kernelfeed.models.runs import Run
from kernelfeed.text import clip, printable

# Each has a contrast of at least 4.5 with white.
_LABEL, _CHECKED, _CLAIMED, _DOUBTED = "#3d4148", "#1b6a42", "#1a579c", "#7d5200"
_LETTER, _MARGIN = 6.3, 6


def badge_text(run: Run) -> str:
    if not run.rank:
        return words(run.ineligible[0])
    flags = map(flag, run.flags)
    return " · ".join([f"rank {run.rank:,} of {run.group_size:,}", run.evidence, *flags])


def badge(run: Run) -> str:
    colour = _CHECKED if run.evidence in ("verified", "replicated") else _CLAIMED
    parts = (
        (printable(clip(run.gpu, 40)), _LABEL),
        (badge_text(run), colour if run.rank and not run.flags else _DOUBTED),
    )
    shapes, left = [], 0
    for text, fill in parts:
        width = round(len(text) * _LETTER)
        shapes.append(
            f'<rect x="{left}" width="{width + 2 * _MARGIN}" height="20" fill="{fill}"/>'
            f'<text x="{left + _MARGIN}" y="14" textLength="{width}" fill="#fff">'
            f"{escape(text)}</text>"
        )
        left += width + 2 * _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left}" height="20" role="img" '
        'font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">'
        f"<title>Kernelfeed: {escape(parts[0][0])}, {escape(parts[1][0])}</title>"
        f"{''.join(shapes)}</svg>"
    )
