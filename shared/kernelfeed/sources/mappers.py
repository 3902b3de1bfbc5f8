"""One pure mapper for each format of raw record."""

from collections.abc import Callable
from functools import lru_cache

from kernelfeed.sources.imports import catalog_parts, mappers, records
from kernelfeed.sources.imports.run_record import RUN_RECORD_FORMAT
from kernelfeed.sources.imports.traces.mapper import TraceMapper
from kernelfeed.sources.mapped import Mapper
from kernelfeed.sources.sol_execbench.mappers import BoardMapper, ListMapper

MAPPERS: dict[str, Callable[[str], Mapper]] = {
    RUN_RECORD_FORMAT: mappers.RunRecordMapper,
    records.ANNOTATION_FORMAT: catalog_parts.AnnotationMapper,
    records.CREDIT_FORMAT: catalog_parts.CreditMapper,
    records.MANIFEST_FORMAT: catalog_parts.ManifestMapper,
    records.TOMBSTONE_FORMAT: catalog_parts.TombstoneMapper,
    records.TRACE_FORMAT: TraceMapper,
    "sol-execbench/list": ListMapper,
    "sol-execbench/board": BoardMapper,
}
# A context may hold a solution's whole source.
_LONGEST_CACHED = 256 << 10


def mapper_for(format_name: str, context: str) -> Mapper:
    make = _mapper if len(context) <= _LONGEST_CACHED else _mapper.__wrapped__
    return make(format_name, context)


@lru_cache(maxsize=64)
def _mapper(format_name: str, context: str) -> Mapper:
    if format_name not in MAPPERS:
        raise ValueError(f"this release has no mapper for {format_name!r}")
    return MAPPERS[format_name](context)
