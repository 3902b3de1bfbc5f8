"""From what a person typed to terms. It knows the field's words, but no operation."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, NamedTuple
from unicodedata import normalize

from kernelfeed.catalog.search import vocabulary as words
from kernelfeed.catalog.search.vocabulary import joined, meaning_of, phrases_at, tokens_of
from kernelfeed.catalog.state import EVIDENCE_LEVELS
from kernelfeed.errors import InvalidError
from kernelfeed.text import clip, storable

MAX_QUESTION = 500
WORD, FILLER = "word", "filler"
FILTERS = (
    *("op", "family", "model", "gpu", "arch", "cuda", "dtype", "layout", "shape", "language"),
    *("framework", "trust", "license", "source", "installable", "deployable", "author"),
)
_FILTER_ALIASES = {
    "operation": "op",
    "hardware": "gpu",
    "device": "gpu",
    "architecture": "arch",
    "lang": "language",
    "evidence": "trust",
    "licence": "license",
    "code": "source",
    "by": "author",
    "precision": "dtype",
}
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

_NUMBER = r"\d{1,12}k?"
_PIECE = re.compile(
    rf"""
    (?P<range>(?<![\w.])[a-z]\w*\s*(?:[<>≤≥]=?\s*\d|[:=]\s*(?:[<>]|\d+\s*(?:\.\.|[-–~]|to\b)\s*\d))\S*)
    | (?:(?<![\w.])shape\s*[:=]\s*)?(?P<shape>
        [\[(]\s*{_NUMBER}(?:\s*[,x×]\s*{_NUMBER})+\s*,?\s*[\])] | \[\s*{_NUMBER}\s*,?\s*\]
        | (?<![\w.=:]){_NUMBER}(?:\s*(?:[x×*]|by)\s*{_NUMBER})+(?!\w)
    )
    | (?<![\w.])(?P<keys>(?:[a-z]\w*\s*[:=]\s*)+)(?P<value>
        "[^"]*" | \d{{1,3}}(?:,\d{{3}})+(?![\w,]) | [^\s,;?!()]+
    )
    """,
    re.VERBOSE,
)
_THOUSANDS = re.compile(r"(?<![\d,])\d{1,3}(?:,\d{3})+(?![\d,])")


class Term(NamedTuple):
    field: str
    value: Any
    # The stretch of the question that it came from, whole words of it.
    typed: str


@dataclass(frozen=True)
class Lexicon:
    """The names that only the catalog knows, joined."""

    gpus: frozenset[str] = frozenset()
    models: frozenset[str] = frozenset()
    # A mistyped word, and what it was taken for.
    corrections: Mapping[str, str] = field(default_factory=dict)


def parse(question: str, lexicon: Lexicon) -> list[Term]:
    """Raises `InvalidError` for a range, and for a filter that is unknown or has a bad value."""
    if len(question) > MAX_QUESTION:
        raise InvalidError("BAD_QUESTION", f"A question has at most {MAX_QUESTION} characters.")
    text = normalize("NFKC", storable(question)).casefold().translate({0x201C: '"', 0x201D: '"'})
    terms: list[Term] = []
    position = 0
    while piece := _PIECE.search(text, position):
        if piece["keys"] and _is_prose(piece):
            terms += _plain(text[position : piece.start("value")], lexicon)
            position = piece.start("value")
            continue
        before, phrase = _axis_phrase(text[position : piece.start()], piece)
        terms += _plain(before, lexicon)
        terms += _structured(piece, phrase, lexicon)
        position = piece.end()
    return _one_gpu_term([*terms, *_plain(text[position:], lexicon)])


def _is_prose(piece: re.Match[str]) -> bool:
    """As in "trimul: A100"."""
    keys = piece["keys"]
    known = _keys(piece)[-1] in (*FILTERS, *_FILTER_ALIASES)
    return (
        keys.rstrip().endswith(":")
        and keys[-1] == " "
        and not known
        and not _integer(piece[0].split()[-1])
    )


def _keys(piece: re.Match[str]) -> list[str]:
    return re.findall(r"\w+", piece["keys"])


def _axis_phrase(before: str, piece: re.Match[str]) -> tuple[str, str]:
    """In "batch size = 64", the key begins before the piece does."""
    rest, _, last = before.rstrip().rpartition(" ")
    if piece["keys"] and last.isalpha() and joined(last + _keys(piece)[0]) in words.AXIS_NAMES:
        return rest, last
    return before, ""


def _structured(piece: re.Match[str], phrase: str, lexicon: Lexicon) -> Iterator[Term]:
    typed = f"{phrase} {piece[0]}".strip()
    if piece["range"]:
        raise InvalidError(
            "BAD_QUESTION",
            f"{clip(typed, 40)!r} is a range, and results are for exact sizes. Give one, as in "
            "m=128: if it was not measured, the nearest below and above are shown.",
        )
    if piece["shape"]:
        yield Term("shape", _sizes(piece["shape"]), typed)
        return
    value = piece["value"].strip('"').rstrip(".")
    for key in _keys(piece):
        name = _FILTER_ALIASES.get(key, key)
        if name in FILTERS:
            yield from (Term(*pair, typed) for pair in _filter(name, value, lexicon))
        elif (size := _integer(value)) is not None:
            yield Term("axis", (f"{phrase}_{key}".strip("_"), size), typed)
        else:
            raise _unknown_filter(key)


def _filter(name: str, value: str, lexicon: Lexicon) -> list[tuple[str, Any]]:
    letters = joined(value)
    match name:
        case "gpu":
            found = [term[:2] for term in _plain(value, lexicon) if term.field in _OF_A_GPU]
            return found or [("gpu", (" ".join(tokens_of(value)),))]
        case "arch":
            return [(name, _architectures(letters) or (value,))]
        case "dtype":
            return [(name, words.DTYPES.get(letters, letters))]
        case "layout":
            return [(name, words.LAYOUTS.get(letters, value))]
        case "language" | "framework":
            return [(name, words.LANGUAGES.get(letters, value))]
        case "license":
            return [words.POLICIES.get(letters, (name, value))]
        case "source" if letters not in _TRUTHS:
            return [("from", words.SOURCES.get(letters, letters))]
        case "model" | "family":
            return [(name, letters)]
    return _checked_filter(name, value)


def _checked_filter(name: str, value: str) -> list[tuple[str, Any]]:
    match name:
        case "source" | "installable" | "deployable":
            _expect(name, value, ("true", "false"), value in _TRUTHS)
            return [(name, True)] if _TRUTHS[value] else []
        case "trust":
            _expect(name, value, EVIDENCE_LEVELS, value in EVIDENCE_LEVELS)
        case "cuda":
            major = re.fullmatch(r"(\d{1,3})(\.\w+)*", value)
            _expect(name, value, ("a major version", "such as 12"), major is not None)
            return [(name, int(value.partition(".")[0]))]
        case "shape":
            _expect(name, value, ("sizes", "such as [128,4096]"), bool(_sizes(value)))
            return [(name, _sizes(value))]
    return [(name, value)]


def _expect(name: str, value: str, allowed: Sequence[str], holds: bool) -> None:
    if not holds:
        raise InvalidError(
            "BAD_QUESTION", f"{name} takes {', '.join(allowed)}; not {clip(value, 40)!r}."
        )


def _unknown_filter(key: str) -> InvalidError:
    if key == "tech":
        return InvalidError("UNKNOWN_FILTER", "Code is not searched for techniques. Try language.")
    close = get_close_matches(key, (*FILTERS, *_FILTER_ALIASES), 1)
    hint = f"Did you mean {_FILTER_ALIASES.get(close[0], close[0])}? " if close else ""
    return InvalidError(
        "UNKNOWN_FILTER",
        f"There is no filter {clip(key, 40)!r}. {hint}The filters are {', '.join(FILTERS)}; "
        "any other name is an axis, and takes a whole number.",
    )


def _integer(text: str) -> int | None:
    digits = text.replace(",", "").replace("_", "")
    if not re.fullmatch(_NUMBER, digits, re.ASCII):
        return None
    return int(digits[:-1]) * 1024 if digits[-1] == "k" else int(digits)


def _sizes(text: str) -> tuple[int, ...]:
    return tuple(_integer(size) or 0 for size in re.findall(_NUMBER, text, re.ASCII))


def _plain(text: str, lexicon: Lexicon) -> list[Term]:
    """Words, of which several may make one phrase."""
    chunks = text.split()
    placed = [
        (lexicon.corrections.get(token, token), place)
        for place, chunk in enumerate(chunks)
        for token in tokens_of(_THOUSANDS.sub(lambda found: found[0].replace(",", ""), chunk))
    ]
    tokens, terms, start = [token for token, _ in placed], [], 0
    while start < len(tokens):
        found = _negated(tokens, start, lexicon) or _places(tokens, start)
        name, value, end = found or _term_at(tokens, start, lexicon)
        terms.append(Term(name, value, " ".join(chunks[placed[start][1] : placed[end - 1][1] + 1])))
        start = end
    return terms


_Found = tuple[str, Any, int]
_PLACES = frozenset(map(str, (*range(1, 11), 20)))
_OF_A_GPU = ("gpu", "arch", "vendor")


def _negated(tokens: Sequence[str], start: int, lexicon: Lexicon) -> _Found | None:
    """No filter excludes. As a word that nothing has, it is ignored, and not taken as wanted."""
    if tokens[start] in words.NEGATIONS and tokens[start + 1 :]:
        name, end = FILLER, start + 1
        while name == FILLER and tokens[end:] and end < start + 3:
            name, _, end = _term_at(tokens, end, lexicon)
        if name not in (WORD, FILLER):
            return WORD, " ".join(tokens[start:end]), end
    return None


def _places(tokens: Sequence[str], start: int) -> _Found | None:
    first, second, third = (*tokens[start : start + 3], "", "")[:3]
    follows = first in words.SUPERLATIVES and third not in words.COUNTED_AXES
    # In "m 8 fastest" the number was taken already, but in "rmsnorm 8 fastest" it may be a size.
    leads = second in words.SUPERLATIVES and (start == 0 or tokens[start - 1] in words.FILLER)
    count = second if follows else first if leads else ""
    return (FILLER, first, start + 2) if count in _PLACES else None


def _term_at(tokens: Sequence[str], start: int, lexicon: Lexicon) -> _Found:
    for phrase, end in phrases_at(tokens, start):
        if gpu := _gpu(phrase, lexicon):
            return _with_variants(gpu, tokens, end)
        if found := _sized(tokens, start, phrase, end) or _named(phrase, end, lexicon):
            return found
    token, end = tokens[start], start + 1
    if sized := words.SIZED.fullmatch(token):
        return "axis", (sized[1], int(sized[2])), end
    # `025` is a part of a name.
    if token[0] != "0" and (size := _integer(token)):
        return "size", size, end
    if token in words.FILLER or token in words.AXIS_NAMES:
        return FILLER, token, end
    return WORD, words.singular(token), end


def _sized(tokens: Sequence[str], start: int, phrase: str, end: int) -> _Found | None:
    """A name beside its number: "batch size of 64", "32 heads", "CUDA 12.8"."""
    after = end + (tokens[end : end + 1] in (["of"], ["is"]))
    if after < len(tokens) and (size := _integer(tokens[after])) is not None:
        if phrase == "cuda" and size < 100:
            minor = tokens[after + 1 : after + 2]
            return "cuda", size, after + 1 + any(each.isdigit() and len(each) < 2 for each in minor)
        if phrase in words.AXIS_NAMES and not _is_counted(tokens, after):
            return "axis", ("_".join(tokens[start:end]), size), after + 1
    counted = "".join(tokens[start + 1 : end])
    if counted in words.COUNTED_AXES and (size := _integer(tokens[start])) is not None:
        return "axis", ("_".join(tokens[start + 1 : end]), size), end
    return None


def _is_counted(tokens: Sequence[str], number: int) -> bool:
    """Whether a number belongs to the word after it, which has no number of its own."""
    return any(
        phrase in words.COUNTED_AXES and not any(map(_integer, tokens[end : end + 1]))
        for phrase, end in phrases_at(tokens, number + 1)
    )


def _named(phrase: str, end: int, lexicon: Lexicon) -> _Found | None:
    tables: tuple[tuple[str, Mapping[str, str]], ...] = (
        ("dtype", words.DTYPES),
        ("layout", words.LAYOUTS),
        ("vendor", words.VENDORS),
        ("from", words.SOURCES),
    )
    for name, table in tables:
        if phrase in table:
            return name, table[phrase], end
    # People call any kernel for an NVIDIA GPU a CUDA kernel.
    if phrase == "cuda":
        return "vendor", "nvidia", end
    if phrase in words.LANGUAGES:
        return "language", words.LANGUAGES[phrase], end
    if word := meaning_of(phrase, words.SYNONYMS):
        return FILLER if word in words.FILLER else WORD, word, end
    if phrase in words.POLICIES:
        return (*words.POLICIES[phrase], end)
    if architectures := _architectures(phrase):
        return "arch", architectures, end
    return ("model", phrase, end) if phrase in lexicon.models else None


def _architectures(phrase: str) -> tuple[str, ...] | None:
    if found := words.ARCHITECTURE.fullmatch(phrase):
        return (f"sm_{found[1]}" if found[1] else phrase,)
    return words.ARCHITECTURES.get(phrase)


def _gpu(phrase: str, lexicon: Lexicon) -> str | None:
    for name in (phrase, phrase.removesuffix("s")):
        if name in lexicon.gpus or words.GPU.fullmatch(name):
            # GPU MODE, like most people, leaves out the X.
            bare = re.fullmatch(r"mi3\d\d", name) and name not in lexicon.gpus
            return f"{name}x" if bare else name.removeprefix("rtx")
    return None


def _with_variants(gpu: str, tokens: Sequence[str], end: int) -> _Found:
    while end < len(tokens) and words.GPU_VARIANT.fullmatch(tokens[end]):
        gpu, end = f"{gpu} {tokens[end]}", end + 1
    return "gpu", (gpu,), end


def _one_gpu_term(terms: list[Term]) -> list[Term]:
    """A run has one GPU, so two that are asked for are alternatives."""
    asked = [term for term in terms if term.field == "gpu"]
    if len(asked) < 2:
        return terms
    names = tuple(dict.fromkeys(name for term in asked for name in term.value))
    merged = Term("gpu", names, " ".join(term.typed for term in asked))
    return [*(term for term in terms if term.field != "gpu"), merged]
