"""A maintainer's decisions about runs."""

from typing import Annotated
from uuid import UUID

import typer

from kernelfeed_cli.commands import AsJson, Limit, RunReference

app = typer.Typer()
review = typer.Typer(help="List and decide on held runs and readers' reports.")
app.add_typer(review, name="review")


@app.command()
def retract(
    run: RunReference,
    reason: Annotated[str | None, typer.Option(help="Why. It is shown with the run.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take your retraction back.")] = False,
) -> None:
    """Take a run out of its ranking. It stays readable, and no scrape brings it back."""
    from functools import partial

    from kernelfeed.catalog import moderation
    from kernelfeed_cli.moderation import decide

    if undo == bool(reason and reason.strip()):
        raise typer.BadParameter("give either --reason or --undo.")
    decide(
        run, partial(moderation.retract, reason=reason) if reason else moderation.undo_retraction
    )


@review.callback(invoke_without_command=True)
def _default(context: typer.Context, limit: Limit = 50, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_(limit, as_json)


@review.command("list")
def list_(limit: Limit = 50, as_json: AsJson = False) -> None:
    """List the runs that are held as implausible or disputed, and readers' reports."""
    from kernelfeed.catalog import community, moderation
    from kernelfeed.infra.database import Database
    from kernelfeed.models.community import Report
    from kernelfeed.models.runs import Run
    from kernelfeed_cli.connections import with_database
    from kernelfeed_cli.views.community import print_submissions
    from kernelfeed_cli.views.runs import print_runs
    from kernelfeed_cli.views.terminal import print_json, say

    async def waiting(database: Database) -> tuple[list[Run], list[Report]]:
        reports = await community.open_reports(database.pool, limit)
        return await moderation.awaiting_review(database.pool, limit), reports.items

    held, reports = with_database(waiting)
    if as_json:
        return print_json(
            {"runs": [run.as_json() for run in held], "reports": [r.as_json() for r in reports]}
        )
    if not held and not reports:
        return say("Nothing awaits review.")
    if held:
        print_runs(held)
        say(
            "Decide with `kernelfeed review accept RUN` or `kernelfeed retract RUN --reason …`.",
            "dim",
        )
    if held and reports:
        say()
    if reports:
        print_submissions(reports)
        say("Once a report is dealt with, close it with `kernelfeed review hide ID`.", "dim")


@review.command()
def attestations(limit: Limit = 50, as_json: AsJson = False) -> None:
    """List the newest attestations of all runs."""
    from kernelfeed.catalog import community
    from kernelfeed_cli.connections import with_database
    from kernelfeed_cli.views.community import print_submissions
    from kernelfeed_cli.views.terminal import print_json, say

    found = with_database(lambda db: community.list_attestations(db.pool, None, limit)).items
    if as_json:
        return print_json([each.as_json() for each in found])
    print_submissions(found) if found else say("There are no attestations.")


@review.command()
def hide(
    item: Annotated[UUID, typer.Argument(metavar="ID", help="An attestation's or a report's id.")],
    undo: Annotated[bool, typer.Option("--undo", help="Bring it back.")] = False,
) -> None:
    """Take an attestation off its run, or a report off this list."""
    from kernelfeed.catalog.community import set_hidden
    from kernelfeed_cli.connections import with_database
    from kernelfeed_cli.views.terminal import say

    kind = with_database(
        lambda database: set_hidden(database.pool, item, "attestation", "report", hidden=not undo)
    )
    say(f"The {kind} is {'back' if undo else 'hidden'}.")


@review.command()
def accept(run: RunReference) -> None:
    """Rank a run that is held."""
    from kernelfeed.catalog import moderation
    from kernelfeed_cli.moderation import decide

    decide(run, moderation.accept)
