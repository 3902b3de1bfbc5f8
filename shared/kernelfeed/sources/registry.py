"""Every source by its name, and every mapper by its format."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from kernelfeed.errors import UsageError
from kernelfeed.sources import flashinfer, gpu_mode, kernelbench, liger, sol_execbench
from kernelfeed.sources.imports import mappers, records
from kernelfeed.sources.imports.traces.mapper import TraceMapper
from kernelfeed.sources.mapped import Mapper
from kernelfeed.sources.source import Source

SOURCES: list[Source[Any]] = [
    sol_execbench.SOURCE,
    gpu_mode.SOURCE,
    flashinfer.SOURCE,
    liger.SOURCE,
    kernelbench.SOURCE,
]

_IMPORT_MAPPERS: dict[str, Callable[[str], Mapper]] = {
    records.RUN_RECORD_FORMAT: mappers.RunRecordMapper,
    records.ANNOTATION_FORMAT: mappers.AnnotationMapper,
    records.CREDIT_FORMAT: mappers.CreditMapper,
    records.ERASURE_FORMAT: mappers.ErasureMapper,
    records.MANIFEST_FORMAT: mappers.ManifestMapper,
    records.TOMBSTONE_FORMAT: mappers.TombstoneMapper,
    records.TRACE_FORMAT: TraceMapper,
}
# A context may hold a solution's whole source.
_LONGEST_CACHED = 256 << 10


def source_of(slug: str) -> Source[Any] | None:
    """The one whose runs are filed under it, if they are a source's that can be followed."""
    return next((source for source in SOURCES if source.slug == slug), None)


def slug_of(name: str) -> str:
    """What the runs of a source are filed under, whether or not it can be followed."""
    return next((source.slug for source in SOURCES if source.name == name), name)


def source_named(name: str) -> Source[Any]:
    """By its name, or by the slug that its runs are filed under."""
    for source in SOURCES:
        if name in (source.name, source.slug):
            return source
    known = ", ".join(source.name for source in SOURCES)
    raise UsageError("UNKNOWN_SOURCE", f"There is no source {name!r}. Try: {known}.")


def mapper_for(format_name: str, context: str) -> Mapper:
    make = _mapper if len(context) <= _LONGEST_CACHED else _mapper.__wrapped__
    return make(format_name, context)


@lru_cache(maxsize=64)
def _mapper(format_name: str, context: str) -> Mapper:
    for known in (_IMPORT_MAPPERS, *(source.mappers for source in SOURCES)):
        if format_name in known:
            return known[format_name](context)
    raise ValueError(f"this release has no mapper for {format_name!r}")
