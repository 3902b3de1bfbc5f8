"""A question read against the catalog: its typos mended, and the operations that it may mean."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from kernelfeed.catalog.authors import author_key
from kernelfeed.catalog.reads.directory import Directory
from kernelfeed.catalog.search import vocabulary
from kernelfeed.catalog.search.names import Names, names_of, spellings_of
from kernelfeed.catalog.search.question import MAX_QUESTION, WORD, Term, parse
from kernelfeed.catalog.search.vocabulary import canonical, joined, tokens_of
from kernelfeed.infra.database import Executor, load_queries

SQL = load_queries(__file__)
_KNOWN_WORDS = frozenset(
    (
        *vocabulary.SYNONYMS,
        *vocabulary.DTYPES,
        *vocabulary.LANGUAGES,
        *vocabulary.POLICIES,
        *vocabulary.ARCHITECTURES,
        *vocabulary.VENDORS,
        *vocabulary.AXIS_NAMES,
        *("fastest", "kernel", "implementation"),
    )
)
_SHORTEST_TYPO = 4
_BY = re.compile(r'\bby +([^\W\d][^\s",;?!]*(?: [^\s",;?!]+){0,3})', re.IGNORECASE)


@dataclass
class Interpretation:
    terms: list[Term]
    # Those that have any word of the question; all, if it has none.
    operations: list[Names]
    corrected: dict[str, str] = field(default_factory=dict)
    # Words that no operation has, each with the authors whose names have it.
    unknown: dict[str, list[str]] = field(default_factory=dict)

    def values(self, name: str) -> list[str]:
        return list(dict.fromkeys(term.value for term in self.terms if term.field == name))


async def interpret(database: Executor, question: str, directory: Directory) -> Interpretation:
    question = await _with_author_as_filter(database, question)
    parsed = await _interpret(database, parse(question, directory.lexicon))
    if typos := [w for w, by in parsed.unknown.items() if not by and len(w) >= _SHORTEST_TYPO]:
        starts = list({letter for word in typos for letter in word[:2]})
        known = {row["word"] for row in await database.fetch(SQL["words"], starts)}
        known |= _KNOWN_WORDS | directory.lexicon.models
        typed = {vocabulary.singular(token): token for token in tokens_of(question)}
        corrected = {
            typed[word]: meant
            for word in typos
            if word in typed and (meant := _meant(typed[word], known))
        }
        if corrected:
            lexicon = replace(directory.lexicon, corrections=corrected)
            parsed = await _interpret(database, parse(question, lexicon))
            parsed.corrected = corrected
    return parsed


async def _with_author_as_filter(database: Executor, question: str) -> str:
    """In "by KernelBot user 44", no word is a source's name or a size."""
    if len(question) < MAX_QUESTION - len("author:") and (found := _BY.search(question)):
        words = found[1].split()
        names = [" ".join(words[:count]) for count in range(len(words), 0, -1)]
        for name, authors in (await authors_with(database, names)).items():
            if whole_names(name, authors):
                rest = question[found.start(1) + len(name) :]
                return f'{question[: found.start()]}author:"{name}"{rest}'
    return question


def whole_names(name: str, authors: Iterable[str]) -> list[str]:
    return [author for author in authors if author_key(author) == author_key(name)]


async def _interpret(database: Executor, terms: list[Term]) -> Interpretation:
    parsed = Interpretation(terms, [])
    words = parsed.values(WORD)
    spellings = {spelling for word in words for spelling in spellings_of(word)}
    spellings |= {joined(name) for name in parsed.values("op")}
    rows = await database.fetch(SQL["operations"], [f"%{each}%" for each in spellings] or None)
    parsed.operations = [names_of(*row) for row in rows]
    unknown = _unknown(words, parsed.operations)
    if unknown == words != []:
        parsed.operations = [names_of(*r) for r in await database.fetch(SQL["operations"], None)]
    if unknown:
        authors = await authors_with(database, unknown)
        parsed.unknown = {
            word: [
                name for name in authors[word] if word in map(vocabulary.singular, tokens_of(name))
            ]
            for word in unknown
        }
    return parsed


def _unknown(words: Sequence[str], operations: Sequence[Names]) -> list[str]:
    """A mere part of some name, as `project` is, counts too if it keeps the rest from matching."""
    levels = {word: [names.match(word) for names in operations] for word in words}
    best = {word: max(each, default=0) for word, each in levels.items()}
    together = any(map(all, zip(*(levels[word] for word in words if best[word]), strict=True)))
    least = 1 if together or max(best.values(), default=0) < 2 else 2
    return [word for word in words if best[word] < least and word not in vocabulary.COMPUTATIONS]


async def authors_with(database: Executor, parts: Collection[str]) -> dict[str, list[str]]:
    """For each part of a name, the authors who have it."""
    keys = [author_key(part) for part in parts]
    found = dict(map(tuple, await database.fetch(SQL["authors_with"], keys))) if keys else {}
    return {part: found.get(key, []) for part, key in zip(parts, keys, strict=True)}


def _meant(typo: str, known: Iterable[str]) -> str | None:
    """A digit is never a slip: `conv3d` is not `conv2d`."""
    digits, leeway = [c for c in typo if c.isdigit()], 1 if len(typo) < 9 else 2
    alike = sorted(
        word
        for word in known
        if abs(len(word) - len(typo)) <= leeway
        and word[:1] in typo[:2]
        and [c for c in word if c.isdigit()] == digits
    )
    swaps = (typo[:n] + typo[n + 1] + typo[n] + typo[n + 2 :] for n in range(len(typo) - 1))
    return next((s for s in swaps if s in alike), None) or next(
        iter(get_close_matches(typo, alike, 1, 0.8)), None
    )


def named_operation(parsed: Interpretation) -> tuple[Names, list[Term]] | None:
    """The operation that `op:` or one unbroken name gives, and the terms besides that name."""
    for typed in dict.fromkeys(term.typed for term in parsed.terms):
        own = [term for term in parsed.terms if term.typed == typed]
        rest = [term for term in parsed.terms if term.typed != typed]
        if own[0].field == "op":
            if names := _called(joined(own[0].value), parsed.operations):
                return names, rest
        elif " " not in typed and (names := _called(joined(typed), parsed.operations)):
            # `rms_norm` may be some source's whole name for one, but here it is just a word.
            is_a_name = len(canonical(tokens_of(typed))) > 1 or joined(names.slug) == joined(typed)
            others = [t.value for t in rest if t.field == WORD and t.value not in parsed.unknown]
            if is_a_name and all(map(names.match, others)):
                return names, rest
    return None


def _called(name: str, operations: Sequence[Names]) -> Names | None:
    """A slug comes before a title, which two may share."""
    having = {names.slug: names for names in operations if name in names.exact}
    by_slug = (names for names in having.values() if joined(names.slug) == name)
    return next(by_slug, next(iter(having.values())) if len(having) == 1 else None)


def words_said(terms: Sequence[Term]) -> set[str]:
    """All that a question says, in each form in which an operation's name may have it."""
    tokens = [
        token for typed in dict.fromkeys(t.typed for t in terms) for token in tokens_of(typed)
    ]
    said = {*tokens, *canonical(tokens), *map(str.__add__, tokens, tokens[1:])}
    for name, value, _ in terms:
        said.update(map(str, value) if name in ("axis", "shape") else [str(value)])
    return said
