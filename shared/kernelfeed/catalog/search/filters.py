"""What each filter on runs means, in SQL. Values never enter the text of a query."""

from collections.abc import Iterable, Sequence
from typing import Any

from kernelfeed.catalog import code_traits
from kernelfeed.catalog.reads.code import readers_of
from kernelfeed.catalog.search.question import Term
from kernelfeed.catalog.search.vocabulary import PERMISSIVE
from kernelfeed.catalog.state import EVIDENCE_LEVELS
from kernelfeed.infra.database import Executor, Row
from kernelfeed.models.keys import ApiKey
from kernelfeed.text import NANOSECONDS

# A condition's name, and then its values.
Filter = tuple[Any, ...]

_LAST_PART = "lower(split_part(external_id, '/', -1))"
# It repeats the predicate of the index `runs_with_code`.
_MAY_HAVE_CODE = "(code_traits IS NOT NULL OR evidence <> 'reported')"
# Null for a run that has no bundle.
_BUNDLE_IS_READABLE = """(
    SELECT {0}::text[] IS NULL OR EXISTS (
        SELECT FROM artifact_readers WHERE digest = bundle_digest AND reader = ANY({0})
    ) FROM run_bundles WHERE run_digest = runs.digest
)"""
_HAS_CODE = (
    f"{_MAY_HAVE_CODE} "
    f"AND coalesce({_BUNDLE_IS_READABLE}, '{code_traits.SOURCE}' = ANY(code_traits))"
)
# Null for a group whose metric is no time.
NANOSECONDS_IN_A_UNIT = "CASE split_part(metric, ':', 3) {} END".format(
    " ".join(f"WHEN '{unit}' THEN {size}" for unit, size in NANOSECONDS.items())
)
_TIME = f"value * {NANOSECONDS_IN_A_UNIT}"
# Among runs of one rank, those of larger groups come first: a lone baseline beat nobody.
ORDERS = {
    "published": (["id"], "DESC"),
    "newest": (["observed_at", "id"], "DESC"),
    "oldest": (["observed_at", "id"], "ASC"),
    "fastest": ([_TIME, "id"], "ASC"),
    "rank": (["rank", "-group_size", "id"], "ASC"),
}
_HAS_LICENCE = (
    f"EXISTS (SELECT FROM unnest(code_traits) AS trait WHERE trait ^@ '{code_traits.LICENCE}')"
)
_CONDITIONS = {
    "source": "source = ANY({0})",
    "operation": "partitions.operation = {0}",
    "group": "group_id = {0}",
    "gpu": "partitions.gpu = ANY({0})",
    "author": "author IN (SELECT author FROM authors WHERE key = {0})",
    "evidence": "evidence = {0}",
    "flag": "flags <> '{{}}' AND flags @> ARRAY[{0}::text]",
    "since": "observed_at >= {0}",
    "max_rank": "rank <= {0}",
    "external_id": (
        f"external_id = {{0}} AND {_LAST_PART} = lower(split_part({{0}}, '/', -1) COLLATE \"C\")"
    ),
    "word": f"(partition_id = ANY({{0}}) OR author = ANY({{1}}) OR {_LAST_PART} = {{2}})",
    "run": "id = {0}",
    "ranked": "eligible",
    "timed": f"eligible AND {_TIME} IS NOT NULL",
    "after_published": "id < {0}",
    "after_newest": "(observed_at, id) < ({0}, {1})",
    "after_oldest": "(observed_at, id) > ({0}, {1})",
    "after_fastest": f"({_TIME}, id) > ({{0}}, {{1}})",
    "after_rank": "(rank, -group_size, id) > ({0}, {1}, {2})",
    "trust": "evidence = ANY({0})",
    "code": _HAS_CODE,
    "no_code": f"({_HAS_CODE}) IS NOT TRUE",
    "code_here": f"{_MAY_HAVE_CODE} AND {_BUNDLE_IS_READABLE}",
    "traits": "code_traits && {0}",
    "licensed": f"code_traits IS NOT NULL AND {_HAS_LICENCE}",
    "unlicensed": f"NOT {_HAS_LICENCE}",
    # Most solutions declare Python, and name the library that does the work.
    "made_with": (
        "code_traits IS NOT NULL AND (code_traits && {0} OR strpos(lower(implementation), {1}) > 0)"
    ),
    # These only narrow a search down. `IS TRUE` keeps Postgres from turning to another index.
    "last_parts": f"{_LAST_PART} = ANY({{0}})",
    "authors": "(author = ANY({0})) IS TRUE",
    "authors_by_index": "author = ANY({0})",
    "partitions": "(partition_id = ANY({0})) IS TRUE",
    "partitions_by_index": "partition_id = ANY({0})",
    "below_ceiling": "eligible AND value < chosen.ceiling",
}
# The terms of a question that differ from run to run within a group.
OF_A_RUN = ("trust", "source", "license", "installable", "deployable", "language", "framework")


def filters_for(term: Term, reader: ApiKey | None) -> list[Filter]:
    name, value, _ = term
    match name:
        case "trust":
            return [("trust", EVIDENCE_LEVELS[EVIDENCE_LEVELS.index(value) :])]
        case "source":
            return [("code", readers_of(reader))]
        case "license" if value == "unknown":
            return [("unlicensed",)]
        case "license":
            licences = PERMISSIVE if value == "permissive" else [value]
            return [("traits", [code_traits.LICENCE + each for each in licences])]
        case "installable":
            return [("traits", [code_traits.INSTALL])]
        case "deployable":
            return [("code", readers_of(None)), ("licensed",), ("traits", [code_traits.PINNED])]
        case "author":
            return [("authors_by_index", value)]
    languages = {"torch": ["pytorch"], "cute": ["cute_dsl"]}.get(value, [value])
    return [("made_with", [code_traits.LANGUAGE + each for each in languages], value)]


async def fetch(
    database: Executor, query: str, *arguments: Any, **clauses: Sequence[Filter]
) -> list[Row]:
    """Each clause fills the query's `{name}`, in which the table must go by `runs`."""
    values = list(arguments)
    texts = {name: _clause(filters, values) for name, filters in clauses.items()}
    return await database.fetch(query.format(**texts), *values)


def _clause(filters: Iterable[Filter], values: list[Any]) -> str:
    parts = []
    for name, *given in filters:
        places = (f"${len(values) + number}" for number in range(1, len(given) + 1))
        parts.append(_CONDITIONS[name].format(*places))
        values += given
    return " AND ".join(parts) or "true"
