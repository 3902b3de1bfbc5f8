from contextlib import suppress
from itertools import islice
from typing import Annotated, Any

import typer

from kernelfeed_cli.event_filters import After, with_event_filters

app = typer.Typer()


@app.command()
@with_event_filters
def watch(
    after: After = None,
    follow: Annotated[
        bool, typer.Option(help="With --no-follow, print the events so far, and exit.")
    ] = True,
    limit: Annotated[
        int | None, typer.Option(min=1, max=2**31 - 1, help="Exit after this many.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each.")] = False,
    **filters: Any,
) -> None:
    """Follow events, through any restart. A filter may be repeated, to accept any of its values."""
    from kernelfeed import Client
    from kernelfeed_cli.views.events import print_event, print_event_json, say_watching

    with Client() as client, suppress(KeyboardInterrupt):
        events = client.events(after, follow=follow, **filters)
        if follow:
            say_watching(client.url)
        for event in islice(events, limit):
            print_event_json(event) if as_json else print_event(event, client.url)
