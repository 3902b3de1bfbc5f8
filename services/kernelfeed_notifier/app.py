from functools import partial

from kernelfeed.infra import outbox
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Database
from kernelfeed.infra.dead_letters import dead_letter_keeper
from kernelfeed.infra.retries import retry_outages
from kernelfeed.infra.schema import migrated_database
from kernelfeed.infra.service import Service
from kernelfeed.infra.streams import EVENTS_PENDING
from kernelfeed_notifier.redacting import redact_earlier_events
from kernelfeed_notifier.sequencing import (
    FORGET_EVERY,
    forget_expired,
    sequence_some,
    stream_some,
    update_index,
)
from kernelfeed_notifier.settings import NotifierSettings
from kernelfeed_notifier.webhooks.dispatcher import Dispatcher
from kernelfeed_notifier.webhooks.sender import Sender


async def run(settings: NotifierSettings | None = None) -> None:
    settings = settings or NotifierSettings.load()
    async with (
        Bus.open(settings) as bus,
        migrated_database(settings) as database,
        # Webhooks have their own connections, so that sequencing never waits for one.
        Database.open(settings) as webhook_database,
        Sender.open(settings) as sender,
    ):
        await retry_outages(partial(redact_earlier_events, database, bus), "redact events")
        dispatcher = Dispatcher(settings, webhook_database, sender)

        async def announce_some() -> bool:
            sequenced = await sequence_some(database)
            dispatcher.wake()
            return await stream_some(database, bus, settings.event_stream_length) or sequenced

        service = Service("notifier", settings, bus)
        service.work_off(
            EVENTS_PENDING, announce_some, keep_dead_letter=dead_letter_keeper(database)
        )
        service.every(settings.sweep_interval, partial(outbox.relay, database, bus))
        service.every(settings.sweep_interval, dispatcher.run)
        service.every(FORGET_EVERY, partial(forget_expired, database, settings))
        service.every(FORGET_EVERY, partial(update_index, database))
        await service.run()
