"""How to cite a run."""

from dataclasses import dataclass
from datetime import date

from kernelfeed.display.labels import result, short, statistic_of
from kernelfeed.display.wording import words
from kernelfeed.models.runs import Run
from kernelfeed.text import printable

# BibTeX counts braces even behind a backslash, so they go by name.
_TEX = str.maketrans(
    {
        **{special: f"\\{special}" for special in "&%$#_"},
        "{": r"\textbraceleft{}",
        "}": r"\textbraceright{}",
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "µ": r"\textmu{}",
    }
)


@dataclass(frozen=True)
class Citation:
    plain: str
    bibtex: str
    # The badge, for a README.
    markdown: str


def cite(run: Run, name: str, case: str | None, source: str, site: str, today: date) -> Citation:
    # A digest, unlike an id, is the same in every catalog.
    permalink = f"{site.rstrip('/')}/runs/{run.digest.removeprefix('sha256:')}"
    title = f"{name} on {run.gpu}" + (f", at {case}" if case else "")
    if run.primary:
        title += f": {result(run)}, {statistic_of(run)}"
    # In the title, since many styles of bibliography leave out the note.
    if not run.rank:
        title = f"[Not ranked: {', '.join(map(words, run.ineligible))}] {title}"
    year = run.observed_at.year
    notes = (
        _standing(run),
        f"Kernelfeed run {run.digest}.",
        f"Source: {source}. Accessed {today}.",
    )
    fields = {
        "author": f"{{{_tex(run.author)}}}",
        "title": f"{{{_tex(title)}}}",
        "year": year,
        "url": permalink,
        "urldate": today,
        "note": _tex(" ".join(notes)),
    }
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
    return Citation(
        plain="\n".join((f"{run.author} ({year}). {title}.", *notes, permalink)),
        bibtex=f"@misc{{kernelfeed-{short(run.digest)},\n{lines}}}",
        markdown=f"[![Its rank on Kernelfeed]({permalink}/badge.svg)]({permalink})",
    )


def _standing(run: Run) -> str:
    rank = f"Rank {run.rank:,} of {run.group_size:,}" if run.rank else "Not ranked"
    flags = f" Flagged: {', '.join(map(words, run.flags))}." if run.flags else ""
    return f"{rank}. Evidence: {run.evidence}.{flags}"


def _tex(text: str) -> str:
    return printable(text).translate(_TEX)
