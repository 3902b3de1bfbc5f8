from tests.support.events import ATOM, announce, atom, entry_ids, published


async def test_a_feed_has_what_atom_requires_and_pages_back_in_time(announcing):
    pending = [published() for _ in range(5)]
    ids = await announce(announcing, *pending, published("bo"))
    feed = await atom(announcing, author="ada", limit=2)
    assert feed.findtext("title", namespaces=ATOM) == "Kernelfeed: author ada"
    assert all(feed.findtext(name, namespaces=ATOM) for name in ("id", "updated", "author/name"))
    entry = feed.find("entry", ATOM)
    assert entry.findtext("title", namespaces=ATOM) == (
        "ada published 25.8 µs on rmsnorm (NVIDIA B200): rank 1 of 9."
    )
    assert entry.find("link", ATOM).get("href") == f"{announcing.url}/runs/{pending[4]['subject']}"
    seen = entry_ids(feed)
    while (older := feed.find("link[@rel='next']", ATOM)) is not None:
        feed = await atom(announcing, older.get("href"))
        seen += entry_ids(feed)
    assert seen == ids[4::-1]


async def test_a_name_stays_text_and_cannot_break_the_document(announcing):
    name = "<b>&amp;]]>\x01\uffff"
    await announce(announcing, published(name))
    feed = await atom(announcing, author=name)
    title = feed.findtext("entry/title", namespaces=ATOM)
    assert title.startswith("<b>&amp;]]>\ufffd\ufffd published")


async def test_an_empty_feed_is_still_a_feed(announcing):
    feed = await atom(announcing)
    assert entry_ids(feed) == []
    assert feed.findtext("updated", namespaces=ATOM)
