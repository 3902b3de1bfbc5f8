"""JSON lines, an array of objects, or objects one after another, in bounded memory.

`json` parses. This only finds where each document starts, and the next one after a bad one.
Streaming parsers give neither a line nor a way on, and refuse the NaN that harnesses write.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

from kernelfeed.files.decoding import UnreadableError
from kernelfeed.files.parsed import (
    MAX_DEPTH,
    MAX_JSON_DOCUMENT,
    MAX_JSON_VALUES,
    TOO_DEEP,
    Document,
    Fault,
    encoding_fault,
    fault_in,
    past_values,
)
from kernelfeed.text import clip

# Joined files leave byte-order marks between documents, and DOS ends a file with Ctrl-Z.
_GAP = re.compile(r"[ \t\n,\ufeff\x1a\x1e]*")
_ARRAY_OF_OBJECTS = re.compile(r"\[\s*[{\]]")
_INDENT = re.compile(r"[ \t]*")
_LOOK_AHEAD = 64 << 10
_FAULT_KEPT = 1 << 20
_TOO_LONG = f"it is longer than {MAX_JSON_DOCUMENT:,} characters"
_TOO_MANY = f"it holds more than {MAX_JSON_VALUES:,} values"


def json_documents(pieces: Iterator[str]) -> Iterator[Document | Fault]:
    return _Scanner(pieces).documents()


class _Scanner:
    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces, self._text, self._at = pieces, "", 0
        self._line, self._indent = 1, 0
        self._ended, self._broken = False, ""
        self._repeated: list[str] = []
        self._decoder = json.JSONDecoder(object_pairs_hook=self._object)

    def documents(self) -> Iterator[Document | Fault]:
        in_array = False
        while self._skip_gap():
            if in_array and self._text[self._at] == "]":
                in_array, self._at = False, self._at + 1
            elif not in_array and _ARRAY_OF_OBJECTS.match(self._text, self._at):
                in_array, self._at = True, self._at + 1
            else:
                yield self._whole_line() or self._any_document()
        if self._broken or in_array:
            cause = self._broken or "it is cut off: its array is never closed"
            yield Fault(cause, self._line, fatal=True)

    def _whole_line(self) -> Document | None:
        """The usual case, several times faster. None leaves it to the careful parser."""
        end = self._text.find("\n", self._at, self._at + _LOOK_AHEAD)
        if end < 0 or self._text[self._at] != "{":
            return None
        text = self._text[self._at : end].rstrip(", \t")
        try:
            value = orjson.loads(text)
            # A repeated key would have gone, and its quotes with it.
            intact = orjson.dumps(value).count(b'"') == text.count('"') and "\\u0022" not in text
        except (ValueError, TypeError):
            return None
        if not intact or _too_deep(value, text):
            return None
        self._at = end
        return Document(value, self._line, text)

    def _any_document(self) -> Document | Fault:
        if self._text[self._at] not in "{[":
            return self._skip_broken("it is not a JSON object")
        size = _LOOK_AHEAD
        while True:
            self._fill(size)
            head = self._text[self._at : self._at + size]
            crowded = past_values(head, MAX_JSON_VALUES)
            self._repeated.clear()
            try:
                value, length = self._decoder.raw_decode(head[:crowded])
            except RecursionError:
                return self._skip_broken(TOO_DEEP)
            except json.JSONDecodeError as error:
                # What breaks on the last line that was parsed may only lack its end.
                if "\n" in error.doc[error.pos :] or (len(head) < size and not crowded):
                    return self._skip_broken(self._cause(error))
                if crowded or size > MAX_JSON_DOCUMENT:
                    return self._skip_broken(_TOO_MANY if crowded else _TOO_LONG)
                size = min(size * 2, MAX_JSON_DOCUMENT + 1)
            except ValueError:
                return self._skip_broken("it has a number with thousands of digits")
            else:
                return self._checked(value, self._at + length)

    def _cause(self, error: json.JSONDecodeError) -> str:
        problem = error.msg.removesuffix(" at").removesuffix(" starting")
        if error.pos >= len(error.doc) or problem == "Unterminated string":
            return "it is cut off"
        where = f"line {self._line + error.lineno - 1}, " if error.lineno > 1 else ""
        return f"it is cut off or not JSON ({problem}, at {where}column {error.colno})"

    def _checked(self, value: Any, end: int) -> Document | Fault:
        text, line = self._text[self._at : end], self._line
        self._advance(end)
        if len(text) > MAX_JSON_DOCUMENT:
            return fault_in(text[:_FAULT_KEPT], line, _TOO_LONG)
        if self._repeated:
            return fault_in(text, line, f"{clip(self._repeated[0], 60)}: this key is repeated")
        if _too_deep(value, text):
            return fault_in(text, line, TOO_DEEP)
        return encoding_fault(text, line) or Document(value, line, text)

    def _skip_broken(self, cause: str) -> Fault:
        """Pass over its first line and, if it was pretty-printed, the lines that belong to it."""
        line, kept = self._line, self._take_line()
        spans_lines = kept.rstrip().endswith(("{", "[", ","))
        while spans_lines and self._fill(_LOOK_AHEAD):
            indent = _end_of(_INDENT, self._text, self._at) - self._at
            first = self._text[self._at + indent : self._at + indent + 1]
            closes = indent == self._indent and first == "}"
            if indent <= self._indent and not closes and first not in ("\n", '"'):
                break
            kept += self._take_line()[: max(0, _FAULT_KEPT - len(kept))]
            spans_lines = not closes
        self._indent = 0
        return fault_in(kept.rstrip("\n"), line, cause)

    def _take_line(self) -> str:
        """Move past the rest of the line, however long it is, and give its start."""
        kept = ""
        while self._fill(1):
            newline = self._text.find("\n", self._at)
            end = newline + 1 or len(self._text)
            kept += self._text[self._at : min(end, self._at + _FAULT_KEPT - len(kept))]
            self._advance(end)
            if newline >= 0:
                break
        return kept

    def _skip_gap(self) -> bool:
        """False at the end of the file."""
        while self._fill(_LOOK_AHEAD):
            end = _end_of(_GAP, self._text, self._at)
            if end == self._at:
                return True
            newline = self._text.rfind("\n", self._at, end)
            self._indent = end - newline - 1 if newline >= 0 else self._indent + end - self._at
            self._advance(end)
        return False

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _fill(self, wanted: int) -> bool:
        """Hold that many characters, if the file has them. False if none is left."""
        held = len(self._text) - self._at
        if held < wanted and not self._ended:
            parts = [self._text[self._at :]]
            try:
                while held < wanted + _LOOK_AHEAD:
                    parts.append(next(self._pieces))
                    held += len(parts[-1])
            except StopIteration:
                self._ended = True
            except UnreadableError as error:
                self._ended, self._broken = True, str(error)
            self._text, self._at = "".join(parts), 0
        return held > 0

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        made = dict(pairs)
        if len(made) < len(pairs):
            seen: set[str] = set()
            for key, _ in pairs:
                if key in seen:
                    self._repeated.append(key)
                seen.add(key)
        return made


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _too_deep(value: Any, text: str) -> bool:
    if text.count("{") + text.count("[") <= MAX_DEPTH:
        return False
    level = [value]
    for _ in range(MAX_DEPTH):
        children = (c for v in level for c in (v.values() if isinstance(v, dict) else v))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)
