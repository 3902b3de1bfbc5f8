"""What an endpoint is sent: the event itself, or a chat message in which names stay text."""

import html
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

import orjson

from kernelfeed.events.sentences import EventText, tell
from kernelfeed.models.subscriptions import Format

# Also `:` and `/`, which make emoji and links, and what would start a list.
_DISCORD_MARKUP = re.compile(r"[\\*_~`|<>\[\]@#:/]|^ *-|(?<=\d)\.(?= )")
_DISCORD_NO_EMBEDS = 1 << 2
_VERSION = version("kernelfeed")


def slack_message(text: EventText) -> dict[str, Any]:
    """Slack parses nothing in rich text. `text` is what a notification shows."""
    elements = [
        {"type": "text", "text": f"{text.sentence} "},
        {"type": "link", "url": text.link, "text": "View"},
    ]
    section = {"type": "rich_text_section", "elements": elements}
    return {
        "text": html.escape(f"{text.sentence} {text.link}", quote=False),
        "mrkdwn": False,
        "blocks": [{"type": "rich_text", "elements": [section]}],
        "unfurl_links": False,
        "unfurl_media": False,
    }


def discord_message(text: EventText) -> dict[str, Any]:
    """A sentence is short enough for Discord's 2,000 characters, even with all of it escaped."""
    sentence = _DISCORD_MARKUP.sub(lambda mark: f"{mark[0][:-1]}\\{mark[0][-1]}", text.sentence)
    return {
        "content": f"{sentence} [View](<{text.link}>)",
        "allowed_mentions": {"parse": []},
        "flags": _DISCORD_NO_EMBEDS,
    }


@dataclass(frozen=True)
class Dialect:
    media_type: str
    message: Callable[[EventText], dict[str, Any]] | None = None
    # The least time between two messages.
    pace: float = 0
    # Answers that mean "never again".
    gone: tuple[int, ...] = (410,)
    query: Mapping[str, str] = field(default_factory=dict)
    user_agent: str = "Kernelfeed/{version}"

    def headers(self, base_url: str) -> dict[str, str]:
        agent = self.user_agent.format(url=quote(base_url, safe=":/"), version=_VERSION)
        return {"Content-Type": self.media_type, "User-Agent": agent}

    def payload(self, body: bytes, event: Mapping[str, Any], base_url: str) -> bytes:
        return orjson.dumps(self.message(tell(event, base_url))) if self.message else body


DIALECTS: dict[Format, Dialect] = {
    "cloudevents": Dialect("application/cloudevents+json"),
    # Slack answers 403 for a revoked token, and for a channel that an admin has closed to it.
    "slack": Dialect("application/json", slack_message, pace=1, gone=(403, 404, 410)),
    # Discord bans an address that keeps calling a deleted webhook, or with a wrong token. Without
    # `wait`, it may drop a message and still answer 204. It may block any other form of user agent.
    "discord": Dialect(
        "application/json",
        discord_message,
        pace=2,
        gone=(401, 404, 410),
        query={"wait": "true"},
        user_agent="DiscordBot ({url}, {version}) Kernelfeed",
    ),
}
