"""Events, webhooks and their deliveries."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from rich.text import Text

from kernelfeed.events.sentences import filter_in_words, tell
from kernelfeed.models.events import TYPE_PREFIX, Event, EventType
from kernelfeed.models.subscriptions import Delivery, Subscription, SubscriptionWithSecret
from kernelfeed_cli.views.terminal import err, note, out, plain, print_json, print_table, say, warn

_STYLES = {"failing": "yellow", "pending": "yellow", "disabled": "red", "failed": "red"}


def say_watching(url: str) -> None:
    if err.is_terminal:
        note(f"Watching {url}. Ctrl-C stops.")


def print_event(event: Event, url: str) -> None:
    sentence, link = tell(event.as_json(), url)
    line = Text.assemble(
        plain(f"{int(event.sequence):>6} {event.time:%Y-%m-%d %H:%M:%S}  ", "dim"),
        plain(sentence, "bold" if event.type == EventType.LEADER_CHANGED else ""),
        plain(f" {link}", "dim"),
    )
    out.print(line, soft_wrap=True)


def print_event_json(event: Event) -> None:
    print_json(event.model_dump(mode="json", exclude_unset=True), indent=None)


def print_secret(subscription: SubscriptionWithSecret, news: str, as_json: bool) -> None:
    for warning in subscription.warnings:
        warn(warning)
    if as_json:
        return print_json(subscription.as_json())
    if subscription.format != "cloudevents":
        return say(f"{news} It posts to {subscription.format.title()}, which needs no secret.")
    warn(f"{news} Keep this secret now; it cannot be shown again.")
    say(subscription.secret)


def print_subscriptions(subscriptions: Sequence[Subscription]) -> None:
    if not subscriptions:
        return say("This key has no webhooks. `kernelfeed webhooks create URL` makes one.")
    print_table(
        ("=id", "to", "filter", "=state", ">pending"),
        (
            # A URL's path is often a secret, and terminals end up in screenshots.
            (
                each.id,
                each.description or urlsplit(each.url).hostname,
                filter_in_words(each.filter),
                _state(each.state),
                each.pending,
            )
            for each in subscriptions
        ),
    )
    for each in subscriptions:
        if each.disabled_reason:
            say(f"{each.id} is disabled. {each.disabled_reason}", "red")
        for warning in each.warnings:
            say(f"{each.id}: {warning}", "yellow")


def print_deliveries(deliveries: Sequence[Delivery]) -> None:
    if not deliveries:
        return say("Its log has no such delivery.")
    print_table(
        (">event", "type", "=state", ">tries", "last try", "outcome", "next try"),
        (
            (
                each.sequence or None,
                each.type.removeprefix(TYPE_PREFIX),
                _state(each.state),
                each.attempts,
                each.attempted_at,
                each.error or each.status,
                each.next_attempt_at,
            )
            for each in deliveries
        ),
    )


def _state(state: str) -> Text:
    return plain(state, _STYLES.get(state, "green"))
