"""Which of a record's runs is live, from every version of it and the snapshots of its listing.

The answer depends on what was fetched and when, never on the order in which it arrived.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple
from uuid import UUID

from kernelfeed.catalog.state import Authority
from kernelfeed.sources.mapped import PRIVATE, UNFINISHED
from kernelfeed.sources.messages import ARCHIVE, OLDEST_SHOWN

SNAPSHOTS_TO_VANISH = 2
VANISHED = "It is no longer listed at the source."


class Version(NamedTuple):
    """One content that a record has had, as one scrape or file gave it."""

    authoritative: bool
    fetched_at: datetime
    fingerprint: UUID
    key: str
    listing: str
    run_id: UUID | None
    skip_reason: str | None
    skip_detail: str | None
    owner: str
    score: float
    twin: str | None
    source_rank: int | None
    authority: int = Authority.LIVE
    # For a file: a time that its content shows it to be no older than, and when it was written.
    as_of: datetime | None = None
    saved_at: datetime | None = None

    @property
    def precedence(self) -> tuple[int, bool, datetime, datetime, datetime]:
        """The greatest wins."""
        saved_at = self.saved_at or self.fetched_at
        return self.authority, self.authoritative, self.as_of or saved_at, saved_at, self.fetched_at


@dataclass(frozen=True, slots=True)
class Snapshot:
    fetched_at: datetime
    entries: Mapping[str, float]
    accept_losses: bool = False

    def misses(self, version: Version) -> bool:
        """A row that gave way to its owner's better score is history, not missing."""
        best = self.entries.get(version.owner)
        missing = self.covers(version.owner) if best is None else best < version.score
        return self.fetched_at > (version.as_of or version.fetched_at) and missing

    def covers(self, owner: str) -> bool:
        """A window says nothing of rows that are older than all that it shows."""
        oldest = self.entries.get(OLDEST_SHOWN)
        return oldest is None or (owner.isdecimal() and int(owner) >= oldest)


class Standing(NamedTuple):
    withdrawal: str | None = None
    supersedes: UUID | None = None
    superseded_by: UUID | None = None
    source_rank: int | None = None


@dataclass(frozen=True, slots=True)
class Resolution:
    standings: dict[UUID, Standing]
    # For each run, the version whose labels it shows.
    newest: dict[UUID, Version]
    # Runs that came from several versions.
    repeated: set[UUID]
    # Listings whose last snapshot missed a record for the first time.
    unconfirmed: set[str]
    # For each row of a board, the version that gives its owner's newest name.
    named_by: dict[UUID, Version]


def believed(snapshots: Iterable[Snapshot]) -> tuple[list[Snapshot], str | None]:
    """The snapshots that can be believed, oldest first, and why the newest cannot, if it cannot."""
    kept: list[Snapshot] = []
    fault = None
    for snapshot in sorted(snapshots, key=lambda snapshot: snapshot.fetched_at):
        before = set(filter(snapshot.covers, kept[-1].entries)) - {OLDEST_SHOWN} if kept else set()
        lost = len(before - snapshot.entries.keys())
        # Losing one row is no sign of a fault, even where it was the only one.
        if lost > 1 and lost * 2 > len(before) and not snapshot.accept_losses:
            fault = f"suddenly lost {lost} of its {len(before)} rows"
        else:
            kept.append(snapshot)
            fault = None
    return kept, fault


def resolve(versions: Sequence[Version], snapshots: Mapping[str, Sequence[Snapshot]]) -> Resolution:
    """For the versions of one scope, given each listing's believed snapshots."""
    resolution = Resolution({}, {}, set(), set(), {})
    lineages = [_in_order(lineage) for lineage in _lineages(versions)]
    renamed = _renamed(lineages)
    for lineage in lineages:
        runs = _runs_in_order(lineage, resolution)
        if not runs:
            continue
        current = _current(lineage)
        listed = _as_listed(lineage, current, snapshots)
        alias = listed._replace(owner=renamed[listed.owner]) if listed.owner in renamed else listed
        recent = snapshots.get(listed.listing, ())[-SNAPSHOTS_TO_VANISH:]
        missed = [snapshot.misses(listed) and snapshot.misses(alias) for snapshot in recent]
        withdrawal = current.skip_detail
        # What only a file has ever listed, one reading of the source outweighs.
        only_a_file = listed.authority < Authority.LIVE and missed[-1:] == [True]
        if withdrawal is None and (only_a_file or sum(missed) == SNAPSHOTS_TO_VANISH):
            withdrawal = VANISHED
        elif withdrawal is None and missed and missed[-1]:
            resolution.unconfirmed.add(listed.listing)
        if not current.listing:
            # Two results that one file gives together do not correct each other.
            for run in runs[:-1]:
                if resolution.newest[run].precedence == current.precedence:
                    resolution.standings[run] = Standing()
                    runs.remove(run)
        for older, run, newer in zip([None, *runs], runs, [*runs[1:], None], strict=False):
            resolution.standings[run] = (
                Standing(None, older, newer, None)
                if newer
                else Standing(withdrawal, older, None, _source_rank(lineage, snapshots))
            )
    resolution.named_by.update(_named_by(versions, resolution.newest, renamed))
    return resolution


def _named_by(
    versions: Sequence[Version], newest: Mapping[UUID, Version], renamed: Mapping[str, str]
) -> dict[UUID, Version]:
    rows = filter(_is_on_a_board, versions)
    latest = {v.owner: v for v in sorted(rows, key=lambda v: (v.precedence, v.fingerprint))}
    named_by = {}
    for run, version in newest.items():
        if _is_on_a_board(version):
            later = latest.get(renamed.get(version.owner, version.owner), version)
            named_by[run] = later if later.precedence > version.precedence else version
    return named_by


def _is_on_a_board(version: Version) -> bool:
    is_row = version.run_id and version.listing and not version.authoritative
    return bool(is_row) and version.owner != version.key


def _lineages(versions: Sequence[Version]) -> Iterator[list[Version]]:
    """Versions by submission. A key that is only provisional joins its authoritative twin."""
    by_key: dict[str, list[Version]] = defaultdict(list)
    twins: dict[str, str] = {}
    for version in versions:
        by_key[version.key].append(version)
        if version.authoritative and version.twin:
            twins[version.twin] = min(version.key, twins.get(version.twin, version.key))
    for key, lineage in list(by_key.items()):
        if not any(version.authoritative for version in lineage):
            matches = [twins[v.twin] for v in lineage if v.twin is not None and v.twin in twins]
            if matches:
                by_key[min(matches)] += by_key.pop(key)
    return iter(by_key.values())


def _in_order(lineage: list[Version]) -> list[Version]:
    """The one that wins comes last.

    A saved row still outranks the provisional one that a scrape gave, as long as the two agree.
    """
    if len(lineage) == 1:
        return lineage
    # A file's fingerprints change when it is exported and restored, and its runs' ids do not.
    lineage.sort(key=lambda v: (v.precedence, (not v.listing and v.run_id) or v.fingerprint))
    last = lineage[-1]
    if last.authority == Authority.LIVE and not last.authoritative and last.run_id:
        saved = [v for v in lineage if v.authority == Authority.SAVED and v.authoritative][-1:]
        if saved and saved[0].run_id and saved[0].twin == last.twin:
            lineage.remove(saved[0])
            lineage.append(saved[0])
    return lineage


def _runs_in_order(lineage: Sequence[Version], resolution: Resolution) -> list[UUID]:
    """Each run once, where it last appears: A, B, A gives B, A."""
    runs: list[UUID] = []
    for version in lineage:
        if version.run_id is not None:
            if version.run_id in runs:
                runs.remove(version.run_id)
                resolution.repeated.add(version.run_id)
            resolution.newest[version.run_id] = version
            runs.append(version.run_id)
    return runs


def _current(lineage: Sequence[Version]) -> Version:
    """The authoritative word wins, unless it was "not yet" and the result has appeared since."""
    if lineage[-1].skip_reason in (UNFINISHED, PRIVATE):
        return max(lineage, key=lambda v: (v.authority, v.precedence[2:], v.authoritative))
    return lineage[-1]


def _as_listed(
    lineage: Sequence[Version], current: Version, snapshots: Mapping[str, Sequence[Snapshot]]
) -> Version:
    """The version whose listing says whether it is still there.

    A board that has shown it knows better than an archive, or than a window that it has left.
    """
    shown = next((v for v in reversed(lineage) if v.listing != current.listing), None)
    if shown is None or current.listing == ARCHIVE:
        return shown or current
    for window in snapshots.get(current.listing, ())[-1:]:
        board = snapshots.get(shown.listing, ())[-1:]
        is_back = any(each.entries.get(shown.owner) == shown.score for each in board)
        if not window.covers(current.owner) and (is_back or not window.misses(current)):
            return shown
    return current


def _renamed(lineages: Iterable[Sequence[Version]]) -> dict[str, str]:
    """Where a board knows users only by name, their earlier rows must follow a new one."""
    return {
        old.owner: new.owner
        for lineage in lineages
        for old, new in pairwise(lineage)
        if old.listing == new.listing and old.owner != new.owner
    }


def _source_rank(
    lineage: Sequence[Version], snapshots: Mapping[str, Sequence[Snapshot]]
) -> int | None:
    ranked = next((v for v in reversed(lineage) if v.source_rank is not None), None)
    if ranked is None:
        return None
    for snapshot in snapshots.get(ranked.listing, ())[-1:]:
        if (
            snapshot.fetched_at > ranked.fetched_at
            and snapshot.entries.get(ranked.owner) != ranked.score
        ):
            return None
    return ranked.source_rank
