"""YAML 1.2 documents as JSON values."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import SequenceNode

from kernelfeed.files.decoding import UnreadableError
from kernelfeed.files.parsed import (
    MAX_ALIASED,
    MAX_DEPTH,
    MAX_YAML_DOCUMENT,
    MAX_YAML_VALUES,
    TOO_DEEP,
    Document,
    Fault,
    encoding_fault,
    fault_in,
)
from kernelfeed.text import clip

_SEPARATOR = re.compile(r"^\ufeff?(?:---|\.\.\.)(?=\s)", re.MULTILINE)
_DIRECTIVES = re.compile(r"^%(?:YAML|TAG) .*", re.MULTILINE)
_JSON_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|map|seq|timestamp)")


class _Constructor(SafeConstructor):
    """A time keeps its spelling, which a digest covers."""


for _tag in ("timestamp", "value"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", _Constructor.construct_yaml_str)


class _RefusedError(MarkedYAMLError):
    def __init__(self, cause: str, event: Any) -> None:
        super().__init__(problem=cause, problem_mark=event.start_mark)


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
        _check_bounds(body)
        found = [(offset, json.dumps(value)) for offset, value in _values(body)]
    except MarkedYAMLError as error:
        offset = error.problem_mark.line if error.problem_mark else 0
        return [fault_in(text, line + offset, _cause(error))]
    except (YAMLError, TypeError, ValueError, KeyError) as error:
        return [fault_in(text, line, f"it is not YAML ({clip(str(error).splitlines()[0], 200)})")]
    return [Document(json.loads(value), line + offset, value) for offset, value in found]


def _cause(error: MarkedYAMLError) -> str:
    problem = str(error.problem)
    if isinstance(error, DuplicateKeyError) and '"' in problem:
        key = problem.split('"')[1]
        return f"{clip(key, 60)}: this key is repeated"
    return problem if isinstance(error, _RefusedError) else f"it is not YAML ({clip(problem, 200)})"


def _values(body: str) -> Iterator[tuple[int, Any]]:
    """Each with its line. As in JSON, a list at the top stands for its items."""
    loader = YAML(typ="safe")
    loader.Constructor = _Constructor
    for root in loader.compose_all(body):
        for node in root.value if isinstance(root, SequenceNode) else [root]:
            value = loader.constructor.construct_document(node)
            if value is not None or node is not root:
                yield node.start_mark.line, value


def _events(body: str) -> Iterator[Any]:
    values = 0
    for event in YAML(typ="safe").parse(body):
        if (tag := getattr(event, "tag", None)) and not _JSON_TAG.fullmatch(tag):
            raise _RefusedError(f"the tag {clip(tag, 60)} has no meaning in JSON", event)
        if (values := values + isinstance(event, events.NodeEvent)) > MAX_YAML_VALUES:
            raise _RefusedError(f"it holds more than {MAX_YAML_VALUES:,} keys and values", event)
        yield event


def _check_bounds(body: str) -> None:
    """Before anything is built: the library limits neither depth nor what aliases expand to."""
    # Of each anchor, its size with aliases written out, and its height.
    anchors: dict[str | None, tuple[int, int]] = {}
    # Of each open collection: its anchor, the size before it, and its tallest child.
    above: list[tuple[str | None, int, int]] = [(None, 0, 0)]
    size = aliased = 0
    for event in _events(body):
        height = 0
        if isinstance(event, events.AliasEvent):
            if event.anchor not in anchors:
                raise _RefusedError(f"the alias *{clip(event.anchor, 60)} has no anchor", event)
            added, height = anchors[event.anchor]
            size, aliased = size + added, aliased + added
        elif isinstance(event, events.ScalarEvent):
            anchors[event.anchor] = (len(event.value) + 1, 0)
            size += len(event.value) + 1
        elif isinstance(event, events.CollectionStartEvent):
            anchors.pop(event.anchor, None)
            above.append((event.anchor, size, 0))
            size += 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before, tallest = above.pop()
            anchors[anchor] = (size - before, height := tallest + 1)
        above[-1] = (*above[-1][:2], max(above[-1][2], height))
        if aliased > MAX_ALIASED:
            raise _RefusedError(f"its aliases add more than {MAX_ALIASED:,} characters", event)
        if len(above) - 1 + height > MAX_DEPTH:
            raise _RefusedError(TOO_DEEP, event)
