from kernelfeed.infra.bus import Bus
from kernelfeed.infra.dead_letters import dead_letter_keeper
from kernelfeed.infra.schema import migrated_database
from kernelfeed.infra.service import Service
from kernelfeed.infra.settings import Settings
from kernelfeed.infra.streams import GROUPS_TOUCHED
from kernelfeed_ranker.ranker import Ranker


async def run(settings: Settings | None = None) -> None:
    settings = settings or Settings.load()
    async with Bus.open(settings) as bus, migrated_database(settings) as database:
        service = Service("ranker", settings, bus)
        service.work_off(
            GROUPS_TOUCHED,
            Ranker(database, bus).rank_some,
            keep_dead_letter=dead_letter_keeper(database),
        )
        await service.run()
