"""What to change in a stream of offers so that it equals the queue.

An entry stays while its job runs, so the stream's length is the work that there is.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple


class Read(NamedTuple):
    """An entry that a worker has been given."""

    entry_id: bytes
    worker: bytes
    # So lately that the worker's heartbeat may not name it yet.
    recent: bool


class Changes(NamedTuple):
    remove: list[bytes]
    append: list[bytes]


def changes(
    entries: Mapping[bytes, bytes | None],
    reads: Iterable[Read],
    working_on: Mapping[bytes, bytes],
    wanted: Sequence[bytes],
) -> Changes:
    """`entries` are offers by entry id, and `working_on` by worker. Ids go, and offers are added.

    A stream grows only at its end, so all that follows the first misplaced offer is written again.
    """
    unread, taken, abandoned = dict(entries), set(), []
    for read in reads:
        offer = unread.pop(read.entry_id, None)
        if offer and (read.recent or working_on.get(read.worker) == offer):
            taken.add(offer)
        else:
            abandoned.append(read.entry_id)
    due = [offer for offer in wanted if offer not in taken]
    pairs = zip(unread.values(), due, strict=False)
    in_order = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    return Changes([*abandoned, *list(unread)[in_order:]], due[in_order:])
