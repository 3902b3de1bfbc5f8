"""How an operation's names answer to the words of a question."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from string import digits

from kernelfeed.catalog.search import vocabulary
from kernelfeed.catalog.search.vocabulary import canonical, joined, tokens_of

_VERSION = re.compile(r"v\d")
# With fewer letters, a word is the start or the end of too many others.
_SHORTEST_PART = 3


@dataclass(frozen=True)
class Names:
    slug: str
    family: str
    models: tuple[str, ...]
    # Its slug, its title, and its slug without the source's name, each as canonical words.
    spellings: tuple[frozenset[str], ...]
    # The same, joined.
    exact: frozenset[str]
    words: frozenset[str]
    family_words: frozenset[str]
    dtypes: frozenset[str]
    # `h4096` gives h=4096.
    sizes: tuple[tuple[str, int], ...]

    def match(self, word: str) -> int:
        """3 for a word of its name, 2 for one of its family's, 1 for a part of either, else 0."""
        if word in self.words:
            return 3
        if word in self.family_words:
            return 2
        return len(word) >= _SHORTEST_PART and any(
            each.startswith(word) or each.endswith(word)
            for each in (*self.words, *self.family_words)
        )

    def is_for(self, model: str) -> bool:
        return model in self.words or any(each.startswith(model) for each in self.models)

    def is_in(self, family: str) -> bool:
        return vocabulary.SYNONYMS.get(family, family) in (self.family, *self.family_words)

    def words_besides(self, said: Collection[str]) -> int:
        """How much more than was asked for it computes: sizes and dtypes do not count."""
        return min(
            sum(word.isalpha() and word not in said for word in words) for words in self.spellings
        )

    def is_quoted_in(self, letters: str) -> bool:
        """Word for word, which tells `gemm_fp8_fp4` from `gemm_fp4_fp8`."""
        return any(name.lstrip(digits) in letters for name in self.exact)

    def spelled_out(self, said: Collection[str]) -> tuple[bool, int]:
        """How fully a question gives one of its names: with the source's number, and in how many
        words. "gemm m=128 n=4096 k=4096" spells out `gemm_n4096_k4096`."""
        best = (False, 0)
        for words in self.spellings:
            missing = [word for word in words if not _is_said(word, said)]
            if all(map(str.isdigit, missing)):
                best = max(best, (not missing, len(words) - len(missing)))
        return best


def _is_said(word: str, said: Collection[str]) -> bool:
    return word in said or (
        (sized := vocabulary.SIZED.fullmatch(word)) is not None and sized[2] in said
    )


@lru_cache(maxsize=8192)
def names_of(slug: str, title: str, family: str, models: str) -> Names:
    source, _, rest = slug.partition("-")
    names = [slug, title, *([rest] if rest and source in vocabulary.SOURCES else [])]
    words = frozenset(word for name in names for word in _words_of(name))
    dtypes = words & vocabulary.DTYPES.keys()
    return Names(
        slug=slug,
        family=joined(family),
        models=tuple(map(joined, models.split())),
        spellings=tuple(frozenset(filter(_counts, canonical(tokens_of(name)))) for name in names),
        exact=frozenset(map(joined, names)),
        words=words,
        family_words=_words_of(family),
        dtypes=frozenset(vocabulary.DTYPES[each] for each in dtypes),
        sizes=tuple(
            (sized[1], int(sized[2]))
            for token in tokens_of(slug)
            if (sized := vocabulary.SIZED.fullmatch(token))
        ),
    )


def _counts(word: str) -> bool:
    return word not in vocabulary.FILLER and not _VERSION.fullmatch(word)


def _words_of(name: str) -> frozenset[str]:
    """Each as it is written, by its usual name, and joined to the next."""
    tokens = tokens_of(name)
    alone = (canonical([token])[0] for token in tokens)
    pairs = (first + second for first, second in pairwise(tokens))
    words = {*tokens, *alone, *canonical(tokens), *filter(str.isalpha, pairs)}
    return frozenset(words.union(*(vocabulary.IMPLIES.get(word, ()) for word in words)))


def spellings_of(word: str) -> set[str]:
    """An operation that matches the word has one of these among its letters."""
    meanings = {word, *(each for each, implied in vocabulary.IMPLIES.items() if word in implied)}
    # `conv` is a part of `conv2d`, however a name spells that.
    meanings |= {each for each in vocabulary.COMPUTATIONS if word in each}
    return meanings | {each for each, meant in vocabulary.SYNONYMS.items() if meant in meanings}
