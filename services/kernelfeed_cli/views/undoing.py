"""Imports, and what taking something back changes."""

from collections.abc import Sequence

from kernelfeed.catalog.undoing.erasure import Erasing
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
    for later, count in undoing.repeated.items():
        say(f"Import {later} gave {counted(count, 'run')} of it too, which it keeps.")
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


def print_erasing(erasing: Erasing) -> None:
    person = erasing.person
    counts = (
        counted(erasing.runs, "run"),
        counted(erasing.raw_records, "raw record"),
        counted(erasing.reruns, "rerun"),
        counted(erasing.events, "event"),
    )
    say(f"The name {person.name} goes from {', '.join(counts)}.")
    say(f"{counted(erasing.artifacts, 'artifact')} of code and logs go with it.")
    if person.spared:
        say(f"Left alone, as other accounts: {', '.join(person.spared)}.")
    say("It cannot reach:", "bold")
    for what in filter(None, _out_of_reach(erasing)):
        say(f"- {what}")


def _out_of_reach(erasing: Erasing) -> list[str | int]:
    shared, in_digest = erasing.shared_artifacts, erasing.named_in_digest
    return [
        "backups, earlier exports, services' logs, and what subscribers were sent",
        len(erasing.sources)
        and f"the sites or files that the runs came from: {', '.join(sorted(erasing.sources))}",
        shared and f"{counted(shared, 'artifact')} that other people's runs have too",
        in_digest and f"{counted(in_digest, 'run')} whose digest covers the name, as in a file's",
        "other people's words, as in attestations and reports",
        "a rerun that is asked for later under that name, and a later row that cannot be read",
        "the disks of Postgres and Redis, until each next rewrites its files",
    ]


def _leader(run: Run | None) -> str | None:
    return f"{run.author}, {result(run)}" if run else None
