"""The names in the catalog: its operations, GPUs and models. They are read again as they change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from string import digits

from kernelfeed.catalog import gpus
from kernelfeed.catalog.search.question import Lexicon
from kernelfeed.catalog.search.vocabulary import FILLER, tokens_of
from kernelfeed.display.labels import readable_name, unique_names
from kernelfeed.infra.database import Executor, load_queries

SQL = load_queries(__file__)


@dataclass(frozen=True)
class Directory:
    version: tuple[object, ...]
    names: Mapping[str, str]
    gpus: Sequence[str]
    models: frozenset[str]

    def name_of(self, slug: str) -> str:
        """An operation's one name, which no other has."""
        return self.names.get(slug) or readable_name(slug)

    @cached_property
    def lexicon(self) -> Lexicon:
        last_words = (gpus.key_of(product).rpartition(" ")[2] for product in self.gpus)
        starts = {start for model in self.models for start in accumulate(tokens_of(model))}
        brands = {tokens_of(model)[0].rstrip(digits) for model in self.models}
        return Lexicon(
            gpus=frozenset(word for word in last_words if not (word.isalpha() or word.isdigit())),
            models=frozenset(name for name in starts | brands if len(name) > 2) - FILLER,
        )


_latest = Directory((), {}, (), frozenset())


def name_of(slug: str) -> str:
    """By the directory that was read last."""
    return _latest.name_of(slug)


async def directory_of(database: Executor) -> Directory:
    global _latest
    (row,) = await database.fetch(SQL["directory_version"])
    if (version := tuple(row)) != _latest.version:
        operations = await database.fetch(SQL["operation_names"])
        _latest = Directory(
            version,
            unique_names({row["slug"]: row["name"] for row in operations}),
            [row["gpu"] for row in await database.fetch(SQL["gpu_names"])],
            frozenset(model for row in operations for model in row["models"].split()),
        )
    return _latest
