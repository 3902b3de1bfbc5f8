"""Erasing a person: their name, their code and their logs. Their results stay, anonymous."""

import json
import secrets
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize
from uuid import UUID

import orjson

from kernelfeed.catalog.authors import author_key
from kernelfeed.catalog.evidence import refresh_evidence
from kernelfeed.catalog.ingest.batch import lock_catalog
from kernelfeed.catalog.ingest.erased import (
    Erased,
    anonymous_record,
    digests_of,
    mentions,
    unless_it_mentions,
)
from kernelfeed.catalog.ingest.stored import records_of
from kernelfeed.catalog.write import Update, change_runs, lock_runs, relabel
from kernelfeed.errors import ConflictError, NotFoundError
from kernelfeed.infra.database import Connection, Row, load_queries
from kernelfeed.manifests import parse_manifest, seal
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.sources.imports.importer import author_in, dig
from kernelfeed.sources.imports.records import RUN_RECORD_FORMAT
from kernelfeed.sources.mapped import Candidate
from kernelfeed.text import clip, counted, storable

SQL = load_queries(__file__)
_RUNS_AT_ONCE = 500


@dataclass
class Person:
    name: str
    pseudonym: str
    erased: Erased
    # As the catalog has had the name.
    spellings: list[str]
    # Other accounts, whose names differ only in spelling.
    spared: list[str]

    def is_named(self, author: object) -> bool:
        return isinstance(author, str) and self.erased.pseudonym(author) is not None

    @property
    def needles(self) -> list[bytes]:
        """What stored JSON that may name them contains."""
        names = {normalize(form, each) for each in self.spellings for form in ("NFC", "NFD")}
        texts = {json.dumps(name, ensure_ascii=each) for name in names for each in (True, False)}
        return [text.encode() for text in sorted(texts)]


@dataclass
class Erasing:
    person: Person
    sources: set[str] = field(default_factory=set)
    runs: int = 0
    raw_records: int = 0
    reruns: int = 0
    artifacts: int = 0
    # Code or logs that somebody else's runs have too.
    shared_artifacts: int = 0
    # Runs whose digest covers the name, as in a repository's address or a file's name.
    named_in_digest: int = 0
    events: int = 0


async def erase_author(transaction: Connection, name: str) -> Erasing:
    """All but events. Roll the transaction back for a preview."""
    await lock_catalog(transaction, alone=True)
    done = Erasing(person := await _identify(transaction, storable(clip(name))))
    named = await transaction.fetch(SQL["runs_that_may_name"], person.spellings, person.needles)
    artifacts, digests = set[str](), list[str]()
    for start in range(0, len(named), _RUNS_AT_ONCE):
        runs = await lock_runs(transaction, [row["id"] for row in named[start:][:_RUNS_AT_ONCE]])
        artifacts |= await _erase_records(transaction, runs, done)
        theirs = [run for run in runs if person.is_named(run["author"])]
        await change_runs(transaction, (Update(run, _labels(run, person)) for run in theirs))
        digests += [run["digest"] for run in theirs]
        done.sources |= {run["source"] for run in theirs}
        await _erase_texts(transaction, [run["id"] for run in theirs], person.name)
    done.runs = len(digests)
    artifacts |= {row[0] for row in await transaction.fetch(SQL["unlink_bundles"], digests)}
    artifacts |= await _erase_reruns(transaction, done)
    await _delete_artifacts(transaction, artifacts, digests, done)
    await _erase_elsewhere(transaction, person)
    await refresh_evidence(transaction, digests)
    return done


async def _identify(transaction: Connection, name: str) -> Person:
    person, _ = digests_of(name)
    known = await transaction.fetch(SQL["spellings"], author_key(name))
    before = await transaction.fetchrow(SQL["erasure"], person)
    spellings, spared = {row["author"] for row in known}, set[str]()
    for source in {source for row in known for source in row["accounts_at"]}:
        accounts = {row["author"] for row in known if source in row["accounts_at"]}
        if len(accounts) > 1 and name not in accounts:
            raise ConflictError(
                "AMBIGUOUS_AUTHOR",
                f"{source} has {counted(len(accounts), 'account')} of that name: "
                f"{', '.join(map(ascii, sorted(accounts)))}. Give the exact spelling of one.",
            )
        spared |= accounts - {name} if len(accounts) > 1 else set()
    # One that was spared before stays so, unless it is the one that is named now.
    spared |= {s for s in spellings - {name} if before and digests_of(s)[1] in before["spared"]}
    if not known and not before and not await transaction.fetchval(SQL["is_named"], name):
        raise NotFoundError("AUTHOR_NOT_FOUND", f"No run or rerun is by {clip(name, 100)!r}.")
    pseudonym = before["pseudonym"] if before else f"erased-{secrets.token_hex(3)}"
    erasure = (person, [digests_of(each)[1] for each in spared], pseudonym)
    await transaction.execute(SQL["save_erasure"], *erasure, author_key(pseudonym))
    theirs = sorted((spellings | {name}) - spared)
    return Person(name, pseudonym, Erased([erasure]), theirs, sorted(spared))


def _labels(run: Row, person: Person) -> dict[str, Any]:
    texts = ("implementation", "retraction", "withdrawal")
    kept = {name: run[name] and unless_it_mentions(run[name], person.name) for name in texts}
    return kept | {"author": person.pseudonym}


async def _erase_texts(transaction: Connection, run_ids: Sequence[UUID], name: str) -> None:
    """What their files and imports were called, and why their rows did not count."""
    for kind in ("origins", "import_names", "skip_details"):
        texts = [text for (text,) in await transaction.fetch(SQL[kind], run_ids)]
        if telling := [text for text in texts if mentions(text, name)]:
            await transaction.execute(SQL[f"erase_{kind}"], telling)


async def _erase_records(transaction: Connection, runs: Sequence[Row], done: Erasing) -> set[str]:
    """Gives the artifacts that came with them. A run may since have been given to another."""
    person, artifacts, rows = done.person, set[str](), []
    theirs = {run["id"] for run in runs if person.is_named(run["author"])}
    manifests, in_digest = [], set[UUID]()
    for row, mapped in await records_of(transaction, [run["id"] for run in runs]):
        assert isinstance(mapped.outcome, Candidate)
        if row["run_id"] not in theirs and not person.is_named(mapped.outcome.author):
            continue
        record = anonymous_record(mapped, person.pseudonym)
        rows.append((row["run_id"], row["fingerprint"], record.model_dump_json().encode()))
        if row["run_id"] in theirs:
            manifests += [
                seal(parse_manifest(part)) for part in (record.run, record.implementation)
            ]
            artifacts |= _references_in(record.run["spec"])
            artifacts |= {
                digest_bytes(body) for _, body in (mapped.extras and mapped.extras.artifacts) or ()
            }
            artifacts |= {dig(record.implementation, "spec", "source", "contentDigest")} - {None}
            specs = [record.run["spec"], record.implementation["spec"]]
            if mentions(orjson.dumps(specs).decode(), person.name):
                in_digest.add(row["run_id"])
    if rows:
        context = (digest_bytes(f"{RUN_RECORD_FORMAT}\n".encode()), RUN_RECORD_FORMAT)
        await transaction.execute(SQL["add_context"], *context)
        left = await transaction.fetch(SQL["replace_records"], *zip(*rows, strict=True), context[0])
        await transaction.execute(SQL["drop_unused_contexts"], [row[0] for row in left])
    await relabel(transaction, list({each.digest: each for each in manifests}.values()))
    done.raw_records += len(rows)
    done.named_in_digest += len(in_digest)
    return artifacts


def _references_in(run: dict[str, Any]) -> set[str]:
    """Its log. Samples are only times."""
    return {dig(run, "evidence", "logs", "digest")} - {None}


async def _erase_reruns(transaction: Connection, done: Erasing) -> set[str]:
    person, artifacts, ids = done.person, set[str](), []
    for rerun in await transaction.fetch(SQL["reruns"]):
        hidden = orjson.loads(rerun["restricted"] or b"{}")
        if not (person.is_named(rerun["author"]) or person.is_named(hidden.get("author"))):
            continue
        if rerun["under_way"]:
            raise ConflictError(
                "RERUN_UNDER_WAY",
                f"Their code is being rerun. Wait for rerun {rerun['id']}, or cancel it.",
            )
        ids.append(rerun["id"])
        bundle = orjson.loads(rerun["spec"] or b"{}").get("bundle")
        artifacts |= {bundle, rerun["outline"], rerun["log"], hidden.get("log")} - {None}
    await transaction.execute(SQL["erase_reruns"], ids, person.pseudonym)
    done.reruns = len(ids)
    return artifacts


async def _delete_artifacts(
    transaction: Connection, artifacts: Collection[str], runs: Collection[str], done: Erasing
) -> None:
    shared = {row[0] for row in await transaction.fetch(SQL["shared"], list(artifacts), runs)}
    theirs = [digest for digest in artifacts if digest not in shared]
    person, _ = digests_of(done.person.name)
    done.artifacts = await transaction.fetchval(SQL["delete_artifacts"], theirs, person)
    done.shared_artifacts = len(shared)


async def _erase_elsewhere(transaction: Connection, person: Person) -> None:
    """Boards' entries, manifests that no run points at, and whatever else only mentions them."""
    needles = person.needles
    for (owner,) in await transaction.fetch(SQL["named_owners"]):
        if (anonymous := person.erased.owner(owner)) != owner:
            await transaction.execute(SQL["rename_owner"], owner, anonymous)
    for row in await transaction.fetch(SQL["snapshots_that_may_name"], _inside_json(needles)):
        entries = {person.erased.owner(o): s for o, s in orjson.loads(row["entries"]).items()}
        await transaction.execute(SQL["rewrite_snapshot"], *row[:4], orjson.dumps(entries))
    for row in await transaction.fetch(SQL["manifests_that_may_name"], needles):
        manifest = orjson.loads(row["body"])
        if row["kind"] == "SoftwareProject" and person.is_named(manifest["spec"]["name"]):
            await transaction.execute(SQL["delete_manifest"], row["digest"])
        elif person.is_named(author_in(manifest)):
            await relabel(
                transaction, [seal(parse_manifest(manifest | {"metadata": {"name": "erased"}}))]
            )
    attesters = [row[0] for row in await transaction.fetch(SQL["attesters"])]
    await transaction.execute(
        SQL["erase_the_rest"],
        [*person.spellings, *filter(person.is_named, attesters)],
        person.pseudonym,
        [*needles, *_inside_json(needles)],
    )


def _inside_json(needles: Iterable[bytes]) -> list[bytes]:
    """As they stand in JSON that is itself within a JSON string."""
    return [orjson.dumps(needle.decode())[1:-1] for needle in needles]
