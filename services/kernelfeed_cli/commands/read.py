"""Commands that read the catalog through the API."""

from itertools import islice
from typing import Annotated

import typer

from kernelfeed_cli.commands import AsJson, Limit, RunReference

app = typer.Typer()


@app.command()
def runs(
    words: Annotated[
        list[str] | None,
        typer.Argument(help="A question as for `find`, a part of a name, or a source id."),
    ] = None,
    source: Annotated[str | None, typer.Option(help="Such as sol-execbench.")] = None,
    external_id: Annotated[str | None, typer.Option(help="Its id at its source.")] = None,
    operation: Annotated[str | None, typer.Option(help="An operation's slug.")] = None,
    group: Annotated[str | None, typer.Option(help="A comparison key, or a prefix.")] = None,
    gpu: Annotated[str | None, typer.Option(help="Such as B200.")] = None,
    author: Annotated[str | None, typer.Option(help="The exact name.")] = None,
    evidence: Annotated[
        str | None, typer.Option(help="reported, reproducible, verified or replicated.")
    ] = None,
    flag: Annotated[str | None, typer.Option(help="Such as FAILS_AUDIT or NOT_AUDITED.")] = None,
    since: Annotated[str | None, typer.Option(help="Observed on or after this date.")] = None,
    max_rank: Annotated[int | None, typer.Option(help="1 shows only first places.")] = None,
    code: Annotated[
        bool, typer.Option("--code", help="Only runs whose code you can have.")
    ] = False,
    sort: Annotated[
        str, typer.Option(help="newest, oldest, fastest, rank, or published (as they arrived).")
    ] = "newest",
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    from pydantic import ValidationError

    from kernelfeed import Client
    from kernelfeed.errors import UsageError, explain
    from kernelfeed_cli.lookups import cases_of
    from kernelfeed_cli.views.runs import print_runs
    from kernelfeed_cli.views.terminal import print_json, say

    with Client() as client:
        try:
            matching = client.runs(
                q=" ".join(words) if words else None,
                source=source,
                external_id=external_id,
                operation=operation,
                group=group,
                gpu=gpu,
                author=author,
                evidence=evidence,
                flag=flag and flag.upper(),
                since=since,
                max_rank=max_rank,
                code=code or None,
                sort=sort,
            )
        except ValidationError as error:
            raise UsageError("BAD_FILTER", explain(error)) from None
        found = list(islice(matching, limit + 1))
        if as_json:
            return print_json([run.as_json() for run in found[:limit]])
        cases = cases_of(client, found)
    if not found:
        return say("No run matches. `kernelfeed status` says what the catalog holds.")
    print_runs(found[:limit], cases)
    if len(found) > limit:
        say("There are more: raise --limit, or add a filter.", "dim")


@app.command()
def operations(
    words: Annotated[list[str] | None, typer.Argument(help="Words, as for `find`.")] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List operations, whose names `runs --operation` takes."""
    from kernelfeed import Client
    from kernelfeed_cli.views.terminal import print_json, print_table, say

    with Client() as client:
        found = list(islice(client.operations(" ".join(words or ())), limit + 1))
    if as_json:
        return print_json([operation.as_json() for operation in found[:limit]])
    if not found:
        return say("No operation matches.")
    print_table(
        ("operation", "family", ">runs", ">groups"),
        ((each.slug, each.family, each.run_count, each.group_count) for each in found[:limit]),
    )
    if len(found) > limit:
        say("There are more: raise --limit, or add a word.", "dim")


@app.command()
def show(run: RunReference, as_json: AsJson = False) -> None:
    """Show one run."""
    from kernelfeed import Client
    from kernelfeed_cli.views.runs import print_run
    from kernelfeed_cli.views.terminal import print_json

    with Client() as client:
        detail = client.run(run)
        if as_json:
            return print_json(detail.as_json())
        print_run(detail, client.group(detail.comparison_key, limit=1).group, client.url)


@app.command()
def group(
    key: Annotated[str, typer.Argument(help="A comparison key, or a prefix of it.")],
    best: Annotated[bool, typer.Option("--best", help="Only each author's best run.")] = False,
    history: Annotated[bool, typer.Option("--history", help="Its records over time.")] = False,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """Show a group's standings, or its record history."""
    from kernelfeed import Client
    from kernelfeed_cli.views.runs import print_group_heading, print_history, print_standings
    from kernelfeed_cli.views.terminal import print_json

    by = "author" if best else None
    with Client() as client:
        standings = client.group(key, best=by, limit=min(limit, 500))
        while standings.next_cursor and (left := limit - len(standings.items)) and not history:
            page = client.group(key, best=by, limit=min(left, 500), cursor=standings.next_cursor)
            standings.items += page.items
            standings.next_cursor = page.next_cursor
        records = list(client.history(key))[-limit:] if history else []
    if as_json:
        return print_json([r.as_json() for r in records] if history else standings.as_json())
    print_group_heading(standings.group)
    print_history(records) if history else print_standings(standings.items)


@app.command()
def compare(
    runs: Annotated[list[str], typer.Argument(help="Two or more runs, or two reruns.")],
    as_json: AsJson = False,
) -> None:
    """Compare runs or reruns, or say why they cannot be compared."""
    from kernelfeed import Client
    from kernelfeed_cli import rerunning
    from kernelfeed_cli.views.runs import print_comparison
    from kernelfeed_cli.views.terminal import print_json

    if len(runs) < 2:
        raise typer.BadParameter("name two runs or more.")
    with Client() as client:
        if len(runs) == 2 and rerunning.is_rerun(client, runs[0]):
            return rerunning.compare(client, runs[0], runs[1], as_json=as_json)
        comparison = client.compare(*runs)
    print_json(comparison.as_json()) if as_json else print_comparison(comparison)


@app.command()
def status(as_json: AsJson = False) -> None:
    """Show counts, queues, sources and services."""
    from kernelfeed import Client
    from kernelfeed_cli.views.status import print_status
    from kernelfeed_cli.views.terminal import print_json

    with Client() as client:
        current = client.status()
    print_json(current.as_json()) if as_json else print_status(current)
