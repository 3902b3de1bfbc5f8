"""Messages that only say "there is work in Postgres". A lost one costs one sweep's delay."""

from kernelfeed.infra.streams import Stream
from kernelfeed.models.base import Model


class Nudge(Model):
    pass


GROUPS_TOUCHED: Stream[Nudge] = Stream(
    "kernelfeed:groups-touched", "ranker", Nudge, "Runs have changed, so groups need ranking."
)
EVENTS_DRAFTED: Stream[Nudge] = Stream(
    "kernelfeed:events-drafted", "notifier", Nudge, "Events wait for their sequence numbers."
)
