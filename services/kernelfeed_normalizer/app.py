from functools import partial

from kernelfeed.catalog.ingest.stats import forget_old_stats
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.dead_letters import dead_letter_keeper
from kernelfeed.infra.schema import migrated_database
from kernelfeed.infra.service import Service
from kernelfeed.infra.settings import Settings
from kernelfeed.sources.messages import RAW
from kernelfeed_normalizer.ingest import Normalizer

# A stream's length bounds their size.
_MESSAGES_PER_READ = 100
_FORGET_EVERY = 600


async def run(settings: Settings | None = None) -> None:
    settings = settings or Settings.load()
    async with Bus.open(settings) as bus, migrated_database(settings) as database:
        service = Service("normalizer", settings, bus)
        handle = Normalizer(database, bus).handle
        service.consume(
            RAW, handle, keep_dead_letter=dead_letter_keeper(database), batch=_MESSAGES_PER_READ
        )
        service.every(_FORGET_EVERY, partial(forget_old_stats, database.pool))
        await service.run()
