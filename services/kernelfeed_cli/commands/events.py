"""Commands that follow events: `watch` and `webhooks`."""

import time
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any
from uuid import UUID

import typer

from kernelfeed.errors import KernelfeedError
from kernelfeed_cli.commands import AsJson, Limit
from kernelfeed_cli.event_filters import After, with_event_filters

app = typer.Typer()
webhooks = typer.Typer(help="Have events sent to a URL, Slack or Discord.")
app.add_typer(webhooks, name="webhooks")

Id = Annotated[UUID, typer.Argument(metavar="ID", help="As `webhooks list` shows it.")]
_TEST_PATIENCE = 45


@webhooks.callback(invoke_without_command=True)
def _default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_(as_json)


@webhooks.command()
@with_event_filters
def create(
    url: Annotated[str, typer.Argument(help="Where to send events.")],
    form: Annotated[
        str | None,
        typer.Option("--format", help="cloudevents, slack or discord. Their URLs imply theirs."),
    ] = None,
    description: Annotated[str | None, typer.Option(help="What it is for.")] = None,
    after: After = None,
    as_json: AsJson = False,
    **filters: Any,
) -> None:
    """Subscribe, and print the signing secret. It cannot be shown again."""
    from kernelfeed import Client
    from kernelfeed_cli.views.events import print_secret

    with Client() as client:
        made = client.subscribe(url, format=form, description=description, after=after, **filters)
    print_secret(made, f"Created webhook {made.id}.", as_json)


@webhooks.command("list")
def list_(as_json: AsJson = False) -> None:
    """List this key's webhooks."""
    from kernelfeed import Client
    from kernelfeed_cli.views.events import print_subscriptions
    from kernelfeed_cli.views.terminal import print_json

    with Client() as client:
        found = list(client.subscriptions())
    print_json([each.as_json() for each in found]) if as_json else print_subscriptions(found)


@webhooks.command()
def delete(webhook: Id) -> None:
    """Unsubscribe."""
    from kernelfeed import Client
    from kernelfeed_cli.views.terminal import say

    with Client() as client:
        client.unsubscribe(webhook)
    say(f"Deleted webhook {webhook}.")


@webhooks.command()
def test(webhook: Id) -> None:
    """Send a test event, and say how it went."""
    from kernelfeed import Client
    from kernelfeed_cli.views.terminal import say

    deadline = time.monotonic() + _TEST_PATIENCE
    with Client() as client:
        delivery = client.send_test(webhook)
        while delivery.state == "pending" and time.monotonic() < deadline:
            time.sleep(0.1)
            delivery = client.delivery(webhook, delivery.id)
    if delivery.state != "delivered":
        cause = delivery.error or "It is still queued: is the notifier running?"
        raise KernelfeedError("TEST_FAILED", f"The test event was not delivered. {cause}")
    say(f"The test event was delivered: HTTP {delivery.status}.")


@webhooks.command()
def rotate(
    webhook: Id,
    overlap: Annotated[
        int | None, typer.Option(min=0, help="Seconds for which the old one signs too: a day.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a new signing secret."""
    from kernelfeed import Client
    from kernelfeed.models.subscriptions import DEFAULT_OVERLAP
    from kernelfeed_cli.views.events import print_secret

    with Client() as client:
        rotated = client.rotate_secret(webhook, DEFAULT_OVERLAP if overlap is None else overlap)
    until = rotated.old_secret_until
    old = f"signs too until {until:%Y-%m-%d %H:%M} UTC" if until else "no longer signs"
    print_secret(rotated, f"The old secret {old}.", as_json)


@webhooks.command()
def deliveries(
    webhook: Id,
    state: Annotated[str | None, typer.Option(help="pending, delivered or failed.")] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """Show a webhook's log, newest first."""
    from kernelfeed import Client
    from kernelfeed_cli.views.events import print_deliveries
    from kernelfeed_cli.views.terminal import print_json

    with Client() as client:
        found = list(islice(client.deliveries(webhook, state), limit))
    print_json([each.as_json() for each in found]) if as_json else print_deliveries(found)


@webhooks.command()
def replay(
    webhook: Id, after: Annotated[int, typer.Option(min=0, help="A sequence number.")]
) -> None:
    """Send the matching events after a sequence number again."""
    from kernelfeed import Client
    from kernelfeed_cli.views.terminal import say

    with Client() as client:
        client.replay(webhook, after)
    say(f"Sending the events after {after}.")


@webhooks.command()
def enable(webhook: Id) -> None:
    """Go on from where a webhook stopped, and try what is pending at once."""
    from kernelfeed import Client
    from kernelfeed_cli.views.terminal import say

    with Client() as client:
        client.enable(webhook)
    say(f"Enabled webhook {webhook}.")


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
