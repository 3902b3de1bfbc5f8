"""A maintainer's decisions about runs."""

from typing import Annotated

import typer

from kernelfeed_cli.commands import AsJson, Limit, RunReference

app = typer.Typer()
review = typer.Typer(help="List and decide on runs that are held for a maintainer.")
app.add_typer(review, name="review")


@app.command()
def retract(
    run: RunReference,
    reason: Annotated[str | None, typer.Option(help="Why. It is shown with the run.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take your retraction back.")] = False,
) -> None:
    """Take a run out of its ranking. It stays readable, and no scrape brings it back."""
    from functools import partial

    from kernelfeed.store import moderation
    from kernelfeed_cli.deciding import decide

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
    """List the runs that are held as implausible or disputed."""
    from kernelfeed.store import moderation
    from kernelfeed_cli.connections import with_database
    from kernelfeed_cli.views.runs import print_runs
    from kernelfeed_cli.views.terminal import print_json, say

    held = with_database(lambda database: moderation.awaiting_review(database.pool, limit))
    if as_json:
        return print_json({"runs": [run.as_json() for run in held]})
    if not held:
        return say("Nothing awaits review.")
    print_runs(held)
    say("Decide with `kernelfeed review accept RUN` or `kernelfeed retract RUN --reason …`.", "dim")


@review.command()
def accept(run: RunReference) -> None:
    """Rank a run that is held."""
    from kernelfeed.store import moderation
    from kernelfeed_cli.deciding import decide

    decide(run, moderation.accept)
