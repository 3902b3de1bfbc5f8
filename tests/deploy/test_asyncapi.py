import json
import re

from kernelfeed.models.events import EventType
from kernelfeed_api.asyncapi import document
from tests.support.programs import ROOT


def test_it_has_every_stream_that_the_source_declares_and_every_type_of_event():
    source = "".join(
        file.read_text() for part in ("shared", "services") for file in (ROOT / part).rglob("*.py")
    )
    declared = set(re.findall(r'\bStream\(\s*f?"(kernelfeed:[^"]+)"', source))
    channels = {channel["address"]: channel for channel in document()["channels"].values()}
    assert channels.keys() == declared | {"kernelfeed:events"}
    assert channels["kernelfeed:events"]["messages"].keys() == set(EventType)
    assert channels["kernelfeed:jobs:{slug}"]["parameters"].keys() == {"slug"}
    public = [name for name, channel in channels.items() if {"name": "public"} in channel["tags"]]
    assert public == ["kernelfeed:events", "kernelfeed:rerun-requests"]


def test_every_reference_in_it_leads_somewhere():
    references = set(re.findall(r'"\$ref": "([^"]+)"', json.dumps(document())))
    assert references
    for reference in references:
        found = document()
        for part in reference.removeprefix("#/").split("/"):
            assert part in found, reference
            found = found[part]
