"""Keeping erased people out. Their results still come in, as manifests under a pseudonym."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any
from unicodedata import combining, normalize

import orjson

from kernelfeed.catalog.authors import author_key
from kernelfeed.catalog.ingest.attribution import import_of
from kernelfeed.catalog.ingest.pages import MappedPage, map_page
from kernelfeed.manifests import SoftwareProject
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.sources.imports.importer import author_in
from kernelfeed.sources.imports.mappers import stand_in
from kernelfeed.sources.imports.records import RUN_RECORD_FORMAT, RunRecord
from kernelfeed.sources.mapped import Candidate, Mapped
from kernelfeed.sources.messages import ListingSnapshot, RawRecord
from kernelfeed.text import clip, storable

ERASED = "erased"
# A board that knows its users only by name ends an owner with that name, as a JSON string.
_NAMED_OWNER = re.compile(r'([^"]*)(".*")', re.DOTALL)
_WORD = re.compile(r"[^\W_]+")
_SHORTEST_PART = 4


@lru_cache(maxsize=8192)
def digests_of(name: str) -> tuple[str, str]:
    """Of the name however it is spelled, and of this spelling."""
    stored = storable(clip(name))
    return digest_bytes(author_key(stored).encode()), digest_bytes(stored.encode())


class Erased:
    def __init__(self, erasures: Iterable[tuple[str, Sequence[str], str]]) -> None:
        self._by_digest = {digest: (spared, pseudonym) for digest, spared, pseudonym in erasures}

    def __bool__(self) -> bool:
        return bool(self._by_digest)

    def pseudonym(self, name: str | None) -> str | None:
        if name is None:
            return None
        person, spelling = digests_of(name)
        spared, pseudonym = self._by_digest.get(person, ((), None))
        return None if spelling in spared else pseudonym

    def owner(self, owner: str) -> str:
        if not (named := _NAMED_OWNER.fullmatch(owner)):
            return owner
        try:
            pseudonym = self.pseudonym(json.loads(named[2]))
        except ValueError:
            return owner
        return f'{named[1]}"{pseudonym}"' if pseudonym else owner

    def in_snapshot(self, snapshot: ListingSnapshot) -> ListingSnapshot:
        entries = {self.owner(owner): score for owner, score in snapshot.entries.items()}
        return snapshot.model_copy(update={"entries": entries})


def mentions(text: str | None, name: str) -> bool:
    """The whole name or any longer word of it, with or without its accents."""
    words, parts = _words_in(text or ""), _words_in(name)
    if any(len(part) >= _SHORTEST_PART for part in set(parts).intersection(words)):
        return True
    return bool(parts) and f" {' '.join(parts)} " in f" {' '.join(words)} "


def _words_in(text: str) -> list[str]:
    letters = (each for each in normalize("NFD", author_key(text)) if not combining(each))
    return _WORD.findall("".join(letters))


def unless_it_mentions(text: str, name: str) -> str:
    return ERASED if mentions(text, name) else text


def anonymous_record(mapped: Mapped, pseudonym: str) -> RunRecord:
    """Metadata is outside every digest, so the run stays the same run."""
    record = stand_in(mapped)
    name = record.author
    return record.model_copy(
        update={
            "run": _bare(record.run, name),
            "implementation": _bare(record.implementation, name),
            "author": pseudonym,
            "implementation_name": unless_it_mentions(record.implementation_name or "", name),
        }
    )


def _bare(manifest: dict[str, Any], name: str) -> dict[str, Any]:
    return manifest | {"metadata": {"name": unless_it_mentions(manifest["metadata"]["name"], name)}}


async def without_erased(page: MappedPage, erased: Erased) -> list[MappedPage]:
    """The page without their records, and one of stand-ins. Its context may hold their code."""
    theirs: dict[Mapped, RawRecord | None] = {}
    origin = page.raw.origin
    for raw, mapped in page.read:
        if isinstance(run := mapped.outcome, Candidate):
            if pseudonym := erased.pseudonym(run.author):
                text = anonymous_record(mapped, pseudonym).model_dump_json()
                owner = raw.owner and erased.owner(raw.owner)
                theirs[mapped] = raw.model_copy(update={"text": text, "owner": owner})
                origin = unless_it_mentions(origin, run.author)
        elif _names_one(mapped, erased):
            theirs[mapped] = None
    records = [
        r._replace(raw=r.raw.model_copy(update={"owner": erased.owner(r.raw.owner)}))
        if r.raw.owner
        else r
        for r in page.records
        if r.mapped not in theirs
    ]
    read = [each for each in page.read if each[1] not in theirs]
    rest = replace(
        page,
        mapper=None if theirs and not read else page.mapper,
        records=records,
        read=read,
        set_aside=page.set_aside + Counter(erased=len(theirs)),
    )
    if not (stand_ins := list(filter(None, theirs.values()))):
        return [rest]
    changes = {"format": RUN_RECORD_FORMAT, "context": "", "records": stand_ins, "origin": origin}
    anonymous = page.raw.model_copy(
        update=changes | {"file": None, "imported": import_of(page.raw)}
    )
    return [rest, await map_page(anonymous, page.traceparent)]


def _names_one(mapped: Mapped, erased: Erased) -> bool:
    """For a record that gives no run. An attestation of theirs is left out where it stands."""
    if (extras := mapped.extras) is None:
        return False
    if extras.annotation:
        said = extras.annotation.attestations
        said[:] = [each for each in said if not erased.pseudonym(each.author)]
    if extras.manifest is None:
        return False
    manifest = extras.manifest.manifest
    if isinstance(manifest, SoftwareProject) and erased.pseudonym(manifest.spec.name):
        return True
    is_code = manifest.kind == "ImplementationRevision"
    return is_code and bool(erased.pseudonym(author_in(orjson.loads(extras.manifest.body))))
