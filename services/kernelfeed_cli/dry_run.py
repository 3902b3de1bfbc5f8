"""`import --dry-run`: the normalizer's own mappers, with nothing published or stored."""

from collections import Counter, defaultdict
from collections.abc import Callable
from uuid import UUID

from kernelfeed.catalog.ingest.lookups import Lookups
from kernelfeed.catalog.ingest.pages import MappedPage, map_page
from kernelfeed.catalog.ingest.stats import IngestTotals
from kernelfeed.sources.items import Failure, Notice, Progress, Records, Scrape, Withheld
from kernelfeed.sources.messages import RawPage
from kernelfeed_cli.scraping import Outcome
from kernelfeed_scraper.scrapes import ScrapeSummary

_FAULTS_KEPT = 1000


class DryRun:
    def __init__(self, lookups: Lookups) -> None:
        self._lookups = lookups
        self._summary, self._totals = ScrapeSummary(), IngestTotals(0, Counter(), [])
        # The end of each digest so far. Whole ones would take twice the memory.
        self._met: set[int] = set()

    async def run(self, scrape: Scrape, show: Callable[[int, int | None], None]) -> Outcome:
        async for item in scrape.items:
            match item:
                case Progress():
                    show(item.done, item.total)
                case Records():
                    await self._count(item, item.source or scrape.source)
                case Withheld():
                    self._summary.add_withheld(item)
                case Failure():
                    self._summary.add_failure(item)
                case Notice():
                    self._summary.notices.append(item.text)
        return Outcome(self._summary, self._totals)

    async def _count(self, found: Records, source: str) -> None:
        counts, faults = self._totals.counts, self._totals.faults
        self._summary.seen += len(found.records) * found.counted
        self._summary.published += len(found.records) * found.counted
        given = {name: getattr(found, name) for name in ("origin", "format", "context", "records")}
        raw = RawPage(
            scrape_id=self._summary.id,
            source=source,
            fetched_at=found.fetched_at,
            file=found.file,
            listing=found.listing,
            authority=found.authority,
            **given,
        )
        page = await map_page(raw, None)
        counts.update(page.counts())
        faults += [dead_letter.fault for dead_letter in page.undeliverable][
            : _FAULTS_KEPT - len(faults)
        ]
        known = await self._lookups.known_runs([c.run.digest for _, c in page.candidates()])
        corrections = await self._corrections(page)
        for record, candidate in page.candidates():
            digest = candidate.run.digest
            mark = int(digest[-15:], 16)
            if record.fingerprint in corrections or known.get(digest):
                counts["changed"] += 1
            else:
                counts["unchanged" if digest in known or mark in self._met else "new"] += 1
            self._met.add(mark)

    async def _corrections(self, page: MappedPage) -> set[UUID]:
        """The fingerprints of the records whose runs would supersede another."""
        found = page.candidates()
        if listing := page.raw.listing:
            keys = [record.key for record, _ in found]
            live = await self._lookups.live_runs(page.raw.source, listing.scope, keys)
            return {r.fingerprint for r, c in found if live.get(r.key) not in (None, c.run.digest)}
        held = defaultdict(list)
        for row in await self._lookups.live_results([record.scope for record, _ in found]):
            held[row["scope"]].append(row)
        corrections = set()
        for record, candidate in found:
            same_result = {
                row["digest"]
                for row in held[record.scope]
                if row["key"] == record.key or row["provisional"] or record.provisional
            }
            if same_result and candidate.run.digest not in same_result:
                corrections.add(record.fingerprint)
        return corrections
