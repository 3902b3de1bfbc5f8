"""What the scraper remembers in Redis: what it has published, and where it stopped."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace
from datetime import timedelta
from hashlib import blake2b
from importlib.metadata import version

import orjson
from pydantic import TypeAdapter
from redis.exceptions import RedisError

from kernelfeed.infra.bus import Bus, entry_fields
from kernelfeed.infra.telemetry.tracing import current_traceparent
from kernelfeed.sources.items import Complete, Progress, Records, Revision, Scrape, ScrapeItem
from kernelfeed.sources.messages import (
    RAW,
    Listing,
    ListingSnapshot,
    RawPage,
    RawRecord,
    listing_field,
    sent_snapshots_key,
)
from kernelfeed.sources.scrapes import live_scrape
from kernelfeed.sources.settings import ScraperSettings

_CONTEXT = "#context"
_REVISION = TypeAdapter(Revision)

# Of two fetches the later wins in the catalog. If the earlier is published last, its records are
# forgotten rather than remembered, so that the cache never holds a version that lost.
_PUBLISH_PAGE = """#!lua
local id
if ARGV[2] == '' then id = redis.call('XADD', KEYS[1], '*', 'json', ARGV[1])
else id = redis.call('XADD', KEYS[1], '*', 'json', ARGV[1], 'traceparent', ARGV[2]) end
local newest = tonumber(redis.call('HGET', KEYS[2], '#newest') or 0)
-- No fetch takes an hour to be published, so a clock was ahead.
if newest > tonumber(ARGV[3]) + 3600 then redis.call('DEL', KEYS[2]); newest = 0 end
local late = tonumber(ARGV[3]) < newest
if not late then redis.call('HSET', KEYS[2], '#newest', ARGV[3]) end
local marks = cjson.decode(ARGV[4])
if late then for i = 1, #marks, 2 do redis.call('HDEL', KEYS[2], marks[i]) end
else redis.call('HSET', KEYS[2], unpack(marks)) end
return id
"""
_KEPT_FOR = timedelta(days=1)


def saved_cache(source: str) -> str:
    return f"saved:{source}"


async def forget_saved(bus: Bus) -> None:
    """After an undo, any saved files are news again."""
    async for key in bus.redis.scan_iter(f"kernelfeed:scraper:seen:{saved_cache('*')}"):
        await bus.redis.delete(key)


class FingerprintCache:
    def __init__(self, bus: Bus, source: str) -> None:
        self._bus, self._source = bus, source

    async def news_in(self, found: Records) -> list[RawRecord] | None:
        """The records that are new or changed; None if neither they nor their context is."""
        if found.listing is None:
            return found.records
        fields = _fingerprints(found.context, found.records)
        context, *known = await self._bus.redis.hmget(
            self._key(found.listing), [name for name, _ in fields]
        )
        news = [
            record
            for record, (_, fingerprint), remembered in zip(
                found.records, fields[1:], known, strict=True
            )
            if fingerprint.encode() != remembered
        ]
        # A record's fingerprint covers its context, of which a listing may have many.
        return news if news or (not found.records and context != fields[0][1].encode()) else None

    async def publish_page(self, page: RawPage) -> bytes:
        if page.listing is None:
            return await self._bus.publish(RAW, page)
        body = page.model_dump_json().encode()
        await self._bus.wait_for_room(RAW.name, len(body))
        entry_id: bytes = await self._bus.redis.eval(
            _PUBLISH_PAGE,
            2,
            RAW.name,
            self._key(page.listing),
            body,
            current_traceparent() or "",
            page.fetched_at.timestamp(),
            # As one argument, since redis-py takes microseconds to encode each.
            orjson.dumps(
                [part for field in _fingerprints(page.context, page.records) for part in field]
            ),
        )
        return entry_id

    async def publish_snapshot(
        self, snapshot: ListingSnapshot, found: Complete, *, always: bool
    ) -> bytes | None:
        """Publish a snapshot that differs from the last. One that lost a row is published twice."""
        redis, key = self._bus.redis, self._key(snapshot.listing)
        snapshots, field = (
            sent_snapshots_key(self._source),
            listing_field(snapshot.listing.scope, snapshot.listing.name),
        )
        fingerprint = _fingerprint(orjson.dumps(snapshot.entries, option=orjson.OPT_SORT_KEYS))
        remembered = {name.decode() for name in await redis.hkeys(key) if name[:1] != b"#"}
        gone = remembered - found.keys
        if not (always or gone) and await redis.hget(snapshots, field) == fingerprint.encode():
            return None
        body = snapshot.model_dump_json().encode()
        await self._bus.wait_for_room(RAW.name, len(body))
        async with redis.pipeline(transaction=True) as together:
            together.xadd(RAW.name, entry_fields(body, current_traceparent()))
            if gone:
                together.hdel(key, *gone).hdel(snapshots, field)
            else:
                together.hset(snapshots, field, fingerprint)
            entry_id: bytes = (await together.execute())[0]
        return entry_id

    async def forget(self, listing: Listing, records: list[RawRecord]) -> None:
        """After an import gave other versions of these, the next scrape must send them again."""
        redis, keys = self._bus.redis, [record.key for record in records if record.key]
        await redis.hdel(
            sent_snapshots_key(self._source), listing_field(listing.scope, listing.name)
        )
        if keys:
            await redis.hdel(self._key(listing), *keys)

    async def revisions(self) -> dict[str, Revision]:
        """Those whose listings all still have a snapshot that need not be sent again."""
        redis = self._bus.redis
        sent = {name.decode() for name in await redis.hkeys(sent_snapshots_key(self._source))}
        kept = map(_REVISION.validate_json, await redis.hvals(self._revisions_key))
        return {
            revision.part: revision
            for revision in kept
            if all(listing_field(each.scope, each.name) in sent for each in revision.listings)
        }

    async def remember(self, revision: Revision) -> None:
        await self._bus.redis.hset(
            self._revisions_key, revision.part, _REVISION.dump_json(revision)
        )

    async def forget_revision(self, part: str) -> None:
        await self._bus.redis.hdel(self._revisions_key, part)

    @property
    def _revisions_key(self) -> str:
        """Another release may know more of a source's rows."""
        return f"kernelfeed:scraper:revisions:{self._source}:{version('kernelfeed')}"

    def _key(self, listing: Listing) -> str:
        return (
            f"kernelfeed:scraper:seen:{self._source}:{listing_field(listing.scope, listing.name)}"
        )


def _fingerprints(context: str, records: list[RawRecord]) -> list[tuple[str, str]]:
    """A name and a fingerprint for the context, then for each record read with it."""
    shared = _fingerprint(context.encode())
    fields = [(_CONTEXT, shared)]
    for record in records:
        fingerprint = _fingerprint((shared + record.text).encode())
        fields.append((record.key or f"?{fingerprint}", fingerprint))
    return fields


def _fingerprint(content: bytes) -> str:
    return blake2b(content, digest_size=8).hexdigest()


async def resumed_scrape(bus: Bus, source: str, settings: ScraperSettings) -> Scrape:
    """It still covers the whole source, so a lost or stale bookmark only changes the order."""
    key = f"kernelfeed:scraper:bookmark:{source}"
    start = int(await bus.redis.get(key) or 0)
    scrape = live_scrape(source, settings, start=start)

    async def mark(part: int) -> None:
        with suppress(RedisError, OSError):
            await (bus.redis.set(key, part, ex=_KEPT_FOR) if part else bus.redis.delete(key))

    async def marking() -> AsyncGenerator[ScrapeItem, None]:
        reached: Progress | None = None
        async with aclosing(scrape.items) as items:
            async for item in items:
                if isinstance(item, Progress) and item.total:
                    reached = item
                    await mark((start + item.done) % item.total)
                yield item
        if reached and reached.total:
            # A scrape that gave up goes on after the part that failed, which may always fail.
            given_up = reached.done + 1 < reached.total
            await mark((start + reached.done + 1) % reached.total if given_up else 0)

    return replace(scrape, items=marking())
