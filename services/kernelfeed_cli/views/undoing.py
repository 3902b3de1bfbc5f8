"""Imports, and what taking something back changes."""

from collections.abc import Sequence

from kernelfeed.catalog.undoing.imports import ListedImport, Undoing
from kernelfeed.display.labels import minute, result
from kernelfeed.models.runs import Run
from kernelfeed.text import counted
from kernelfeed_cli.views.terminal import print_table, say


def print_imports(imports: Sequence[ListedImport]) -> None:
    if not imports:
        return say("Nothing has been imported.")
    print_table(
        (">id", "=when (UTC)", "who", "what", ">new", ">changed", ""),
        (
            (
                *(each.id, each.started_at, each.who, each.what),
                *(f"{each.added:,}", f"{each.changed:,}"),
                "undone" if each.undone_at else "--override" if each.override else "",
            )
            for each in imports
        ),
    )


def print_undoing(undoing: Undoing) -> None:
    undone = undoing.undone
    by = f" by {undone.who}" if undone.who else ""
    say(f"Import {undone.id}: {undone.what},{by} at {minute(undone.started_at)}.")
    changes = [f"{counted(n, 'run')} {kind}" for kind, n in sorted(undoing.standings.items())]
    changes += [f"{counted(undoing.amended, 'run')} relabelled"] * bool(undoing.amended)
    if not changes:
        return say("No run changes: the catalog has whatever it brought from elsewhere too.")
    leaders = f"{counted(undoing.leaders_changed, 'group')} with another leader"
    say(f"Without it: {', '.join(changes)}; {leaders}.")
    if undoing.leaders:
        print_table(
            ("operation", "GPU", "leader with it", "leader without it"),
            (
                (run.operation, run.gpu, _leader(before), _leader(after))
                for before, after in undoing.leaders
                if (run := before or after)
            ),
        )
    if unshown := undoing.leaders_changed - len(undoing.leaders):
        say(f"And {unshown:,} more.", "dim")


def _leader(run: Run | None) -> str | None:
    return f"{run.author}, {result(run)}" if run else None
