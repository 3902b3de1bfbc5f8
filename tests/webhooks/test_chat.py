import re

import pytest

from kernelfeed.events.sentences import MAX_SENTENCE, EventText, tell
from kernelfeed_notifier.webhooks.formats import DIALECTS, discord_message, slack_message
from tests.support.events import GROUP, announce, leader_changed, published, run, settled

NAMES = [
    "<!channel> <@U1> <#C1> <https://evil.example|here> &lt;",
    "@everyone <@&1> **a** __b__ ~~c~~ `d` ||e|| [f](https://evil.example) :smile: \\*",
    "> quote\n# heading",
]


@pytest.mark.parametrize("name", NAMES)
def test_slack_is_given_a_name_only_as_text(name):
    story = tell(published(name), "https://feed.example")
    message = slack_message(story)
    text, link = message["blocks"][0]["elements"][0]["elements"]
    assert text == {"type": "text", "text": f"{story.sentence} "}
    assert link["url"] == story.link
    assert message["mrkdwn"] is False
    assert not re.search(r"[<>\n]|&(?!amp;|lt;|gt;)", message["text"])


@pytest.mark.parametrize("name", [*NAMES, "- item", "  - item", "12. item", "-# small"])
def test_discord_is_given_a_name_only_as_text(name):
    story = tell(published(name), "https://feed.example")
    message = discord_message(story)
    sentence = message["content"].removesuffix(f" [View](<{story.link}>)")
    assert re.sub(r"\\(.)", r"\1", sentence) == story.sentence
    unescaped = re.sub(r"\\.", "x", sentence)
    assert not re.search(r"[\\*_~`|<>\[\]@#:\n]|^ *(-|\d+\. )", unescaped)
    assert message["allowed_mentions"] == {"parse": []}


def test_the_longest_sentence_fits_both_services():
    link = f"https://{'a' * 253}/groups/{GROUP}"
    assert len(discord_message(EventText("*" * MAX_SENTENCE, link))["content"]) <= 2000
    assert len(slack_message(EventText("&" * MAX_SENTENCE, link))["text"]) <= 4000


@pytest.mark.parametrize(
    ("form", "field", "pace", "revoked"),
    [("slack", "text", 1, 403), ("discord", "content", 2, 401)],
)
async def test_chat_gets_a_sentence_and_a_link_at_its_own_pace(
    announcing, subscriber, receiver, form, field, pace, revoked
):
    receiver.answer("hook", 200, revoked)
    hook = await subscriber.subscribe(f"{receiver.url}/hook?thread_id=7", format=form)
    await announce(announcing, leader_changed(run("bo", 20_000), run("ada"), 0.2257), published())
    first, second = await receiver.got(2)
    assert first.json()[field].startswith(
        "bo took first place from ada on rmsnorm (NVIDIA B200) with 20.0 µs, 22.6% better than 25.8"
    )
    assert f"{announcing.url}/groups/{GROUP}" in first.json()[field]
    assert first.query == {"thread_id": "7"} | ({"wait": "true"} if form == "discord" else {})
    agent = f"DiscordBot ({announcing.url}, " if form == "discord" else "Kernelfeed/"
    assert first.headers["user-agent"].startswith(agent)
    assert second.at - first.at >= pace
    assert f"HTTP {revoked}" in (await settled(subscriber, hook)).disabled_reason


def test_a_deleted_webhook_is_gone_only_for_a_chat():
    assert [form for form, dialect in DIALECTS.items() if 404 in dialect.gone] == [
        "slack",
        "discord",
    ]
