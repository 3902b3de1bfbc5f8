"""Events as an Atom feed (RFC 4287), whose `next` link leads to older ones (RFC 5005)."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from urllib.parse import urlencode
from xml.etree.ElementTree import Element, SubElement, tostring

import orjson

from kernelfeed.events.log import Logged
from kernelfeed.events.sentences import filter_in_words, tell
from kernelfeed.models.events import EventFilter
from kernelfeed.text import printable
from kernelfeed_api.backend import API_PREFIX

MEDIA_TYPE = "application/atom+xml"
_NOT_XML = re.compile("[\ufffe\uffff]")


def atom_feed(
    base_url: str,
    wanted: EventFilter,
    logged: Sequence[Logged],
    older: dict[str, object] | None,
    warnings: Sequence[str] = (),
) -> bytes:
    """`older` is what to add to the filters to ask for the next page, if there is one."""
    base_url, filters = base_url.rstrip("/"), wanted.as_query()
    events = [orjson.loads(body) for _, body in logged]

    def address(query: dict[str, object]) -> str:
        return f"{base_url}{API_PREFIX}/events.atom?{urlencode(query, doseq=True)}".rstrip("?")

    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    _add(feed, "id", address(filters))
    _add(feed, "title", f"Kernelfeed: {filter_in_words(filters)}")
    if warnings:
        _add(feed, "subtitle", " ".join(warnings))
    _add(feed, "updated", events[0]["time"] if events else datetime.now(UTC).isoformat())
    _add(SubElement(feed, "author"), "name", "Kernelfeed")
    SubElement(feed, "link", rel="self", href=address(filters))
    SubElement(feed, "link", rel="alternate", href=f"{base_url}/")
    if older:
        SubElement(feed, "link", rel="next", href=address(filters | older))
    for event in events:
        sentence, link = tell(event, base_url)
        entry = SubElement(feed, "entry")
        _add(entry, "id", f"urn:uuid:{event['id']}")
        _add(entry, "title", sentence)
        _add(entry, "updated", event["time"])
        _add(entry, "content", sentence)
        SubElement(entry, "link", rel="alternate", href=link)
        SubElement(entry, "category", term=event["type"])
    document: bytes = tostring(feed, encoding="utf-8", xml_declaration=True)
    return document


def _add(parent: Element, name: str, text: str) -> None:
    SubElement(parent, name).text = _NOT_XML.sub("\ufffd", printable(text))
