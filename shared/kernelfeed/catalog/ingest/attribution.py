"""On whose word a record stands, and what its run may therefore be called."""

from datetime import datetime
from hashlib import blake2b

from kernelfeed.catalog.plausibility import doubt_about
from kernelfeed.catalog.state import RERUNS, Authority
from kernelfeed.problems.formats import FORMATS
from kernelfeed.sources.mapped import Candidate
from kernelfeed.sources.messages import Import, RawPage
from kernelfeed.sources.registry import SOURCES

EXPORT, KERNELINDEX = "export", "kernelindex"
# What traces are filed under unless they are given a name. Which one is a guess.
TRACE_SOURCES = frozenset(each.traces.source for each in FORMATS.values() if each.traces)
_SAMPLE = "Kernelfeed's sample"


def is_reserved(source: str) -> bool:
    """Only that source, its saved files and KernelIndex's catalog may use this name."""
    return source in (RERUNS, EXPORT, KERNELINDEX) or any(source == each.slug for each in SOURCES)


def import_of(page: RawPage) -> Import | None:
    """A dead letter of the first release names only its file."""
    return page.imported or (Import(kind="files", what=page.origin) if page.file else None)


def is_exported(page: RawPage) -> bool:
    return page.first_fetched_at is not None or page.source == EXPORT


def authority_of(page: RawPage) -> Authority:
    """For an export, what it had where it came from."""
    imported = import_of(page)
    if imported is None:
        return Authority.LIVE
    if imported.kind == "sample":
        return Authority.HEARSAY
    if imported.kind == "saved":
        return Authority.LIVE if imported.override else Authority.SAVED
    if page.authority is not None:
        return page.authority
    if is_exported(page):
        return inferred_authority(page.source, page.origin, listed=page.listing is not None)
    return Authority.FILE


def inferred_authority(source: str, origin: str, *, listed: bool) -> Authority:
    """Of a record that the first release stored or exported, which did not keep it."""
    if not listed:
        return {KERNELINDEX: Authority.RELAYED, RERUNS: Authority.LIVE}.get(source, Authority.FILE)
    if origin.startswith(("http://", "https://")):
        return Authority.LIVE
    return Authority.HEARSAY if origin.startswith(_SAMPLE) else Authority.SAVED


def attribute(
    run: Candidate, authority: Authority, now: datetime, *, speaker: str, listed: bool
) -> None:
    """Sets the fields that are the write path's. `speaker` is its raw record's source.

    That tells a relayed run or a rerun's from a plain file's, once a merge or an undo has lowered
    its authority.
    """
    run.authority, run.doubt = authority, doubt_about(run, now)
    vouched = authority >= Authority.RELAYED or (
        speaker in (KERNELINDEX, RERUNS) and not run.result
    )
    run.published = listed or (vouched and run.source != RERUNS)
    if listed or vouched:
        return
    if run.result:
        if is_reserved(run.source) and run.source not in TRACE_SOURCES:
            run.source = "traces"
        return
    native = run.run.manifest.spec.source_native
    if native and is_reserved(native.source):
        run.authority, run.external_id = min(authority, Authority.HEARSAY), None
        run.doubt = run.doubt or f"Only its own file says that it is a result of {native.source}."
    if is_reserved(run.source):
        run.source = "manifests"


def place_of(run: Candidate) -> tuple[str, str, bool]:
    """The scope and key of a record that is on no listing, and whether it is provisional.

    The scope covers the source's name, so one team's file never corrects another's.
    """
    name: object = run.run.digest
    if run.result:
        name = run.result.name
    elif run.source != RERUNS:
        spec, native = run.run.manifest.spec, run.run.manifest.spec.source_native
        name = (
            (native.external_id, native.benchmark)
            if native and native.external_id
            else (run.run.manifest.metadata.name, spec.implementation_digest, spec.observed_at),
            (spec.workload_digest, spec.protocol_digest, spec.environment_digest),
            run.observed.primary and run.observed.primary[:2],
        )
    speaker = "" if run.result and run.source in TRACE_SOURCES else run.source
    facts = ascii((speaker, run.published, name))
    code = run.result.code if run.result else ""
    return blake2b(facts.encode(), digest_size=16).hexdigest(), code or "", code is None
