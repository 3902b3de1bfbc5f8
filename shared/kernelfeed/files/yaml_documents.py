"""YAML documents as JSON values, by the core schema of YAML 1.2.

PyYAML parses, but its own loader follows YAML 1.1, where `1e-5` is text, `no` is false and a time
loses its spelling. Each of those would change a digest.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from kernelfeed.files.decoding import UnreadableError
from kernelfeed.files.limits import MAX_ALIASED, MAX_DEPTH, MAX_YAML_DOCUMENT, TOO_DEEP
from kernelfeed.files.parsed import Document, Fault, encoding_fault, fault_in
from kernelfeed.text import clip

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_SEPARATOR = re.compile(r"^\ufeff?(?:---|\.\.\.)(?=\s)", re.MULTILINE)
_DIRECTIVES = re.compile(r"^%(?:YAML|TAG) .*", re.MULTILINE)
_STANDARD_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|map|seq|timestamp)")
_SCALARS: tuple[tuple[re.Pattern[str], Callable[[str], Any]], ...] = (
    (re.compile("|~|null|Null|NULL"), lambda _: None),
    (re.compile("true|True|TRUE|false|False|FALSE"), lambda text: text[0] in "tT"),
    (re.compile("[-+]?[0-9]{1,300}"), int),
    (re.compile("0o[0-7]{1,300}|0x[0-9a-fA-F]{1,300}"), lambda text: int(text, 0)),
    (re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?"), float),
    (re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)"), lambda t: float(t.replace(".", ""))),
)


class _RefusedError(Exception):
    def __init__(self, cause: str, event: Any) -> None:
        super().__init__(cause)
        self.line: int = event.start_mark.line


def yaml_documents(pieces: Iterator[str]) -> Iterator[Document | Fault]:
    """Documents are cut apart before they are parsed, so that a bad one costs only itself."""
    held, line = "", 1
    try:
        for piece in pieces:
            searched = max(1, len(held) - 5)
            held += piece
            start = 0
            for separator in _SEPARATOR.finditer(held, searched):
                text = held[start : separator.start()]
                _check_length(text)
                yield from _parse(text, line)
                line, start = line + text.count("\n"), separator.start()
            held = held[start:]
            _check_length(held)
    except UnreadableError as error:
        yield Fault(str(error), line, fatal=True)
        return
    yield from _parse(held, line)


def _check_length(text: str) -> None:
    if len(text) > MAX_YAML_DOCUMENT:
        raise UnreadableError(f"a YAML document is longer than {MAX_YAML_DOCUMENT:,} characters")


def _parse(text: str, line: int) -> list[Document] | list[Fault]:
    if fault := encoding_fault(text, line):
        return [fault]
    body = _DIRECTIVES.sub("", text.removeprefix("\ufeff").removeprefix("..."))
    try:
        found = list(_Builder(yaml.parse(body, _LOADER)).roots())
    except _RefusedError as error:
        return [fault_in(text, line + error.line, str(error))]
    except yaml.MarkedYAMLError as error:
        offset = error.problem_mark.line if error.problem_mark else 0
        cause = TOO_DEEP if "nesting" in str(error.problem) else f"it is not YAML ({error.problem})"
        return [fault_in(text, line + offset, cause)]
    except yaml.YAMLError as error:
        return [fault_in(text, line, f"it is not YAML ({str(error).splitlines()[0]})")]
    return [Document(value, line + offset, json.dumps(value)) for offset, value in found]


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        # Each anchor's value, its size with aliases written out, and its height.
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._size = self._aliased = self._deepest = 0

    def roots(self) -> Iterator[tuple[int, Any]]:
        """Each value with its line. As in JSON, a list at the top stands for its items."""
        for event in self._events:
            if isinstance(event, yaml.SequenceStartEvent):
                yield from ((e.start_mark.line, self._value(e, 1)) for e in self._children())
            elif isinstance(event, yaml.NodeEvent) and (value := self._value(event, 1)) is not None:
                yield event.start_mark.line if event.start_mark else 0, value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.tag and not _STANDARD_TAG.fullmatch(event.tag):
            raise _RefusedError(f"the tag {clip(event.tag, 60)} has no meaning in JSON", event)
        size, deepest, self._deepest = self._size, self._deepest, depth - 1
        self._size += 1
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            value = _scalar(event)
        else:
            self._reach(depth, event)
            is_list = isinstance(event, yaml.SequenceStartEvent)
            value = (self._list if is_list else self._mapping)(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - size, self._deepest - depth)
        self._deepest = max(self._deepest, deepest)
        return value

    def _list(self, depth: int) -> list[Any]:
        return [self._value(event, depth) for event in self._children()]

    def _mapping(self, depth: int) -> dict[str, Any]:
        made: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key in self._children():
            if not isinstance(key, yaml.ScalarEvent):
                raise _RefusedError("a key must be text", key)
            if key.value in made:
                raise _RefusedError(f"{clip(key.value, 60)}: this key is repeated", key)
            self._size += len(key.value)
            value = self._value(next(self._events), depth)
            if key.value != "<<" or key.style:
                made[key.value] = value
                continue
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    raise _RefusedError("<< must merge mappings", key)
                merged |= {name: item for name, item in other.items() if name not in merged}
        return merged | made

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise _RefusedError(f"the alias *{clip(event.anchor, 60)} has no anchor", event)
        value, size, height = self._anchors[event.anchor]
        self._size, self._aliased = self._size + size, self._aliased + size
        if self._aliased > MAX_ALIASED:
            raise _RefusedError(f"its aliases add more than {MAX_ALIASED:,} characters", event)
        self._reach(depth + height, event)
        return value

    def _reach(self, depth: int, event: Any) -> None:
        if depth > MAX_DEPTH:
            raise _RefusedError(TOO_DEEP, event)
        self._deepest = max(self._deepest, depth)


def _scalar(event: Any) -> Any:
    text: str = event.value
    typed = event.tag.endswith(("int", "float", "bool", "null")) if event.tag else not event.style
    matches = (convert(text) for pattern, convert in _SCALARS if pattern.fullmatch(text))
    return next(matches, text) if typed else text
