"""How to cite a run."""

from dataclasses import dataclass
from datetime import date

from kernelfeed.display.labels import readable_name, result, short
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


def cite(run: Run, case: str | None, source: str, site: str, today: date) -> Citation:
    permalink = f"{site.rstrip('/')}/runs/{run.id}"
    title = f"{readable_name(run.operation)} on {run.gpu}" + (f", at {case}" if case else "")
    if run.primary:
        title += f": {result(run)}"
    year = run.observed_at.year
    notes = (f"Kernelfeed run {run.digest}.", f"Source: {source}. Accessed {today}.")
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
    )


def _tex(text: str) -> str:
    return printable(text).translate(_TEX)
