"""What a file may be, and what comes of reading one part of it."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pydantic import ValidationError

from kernelfeed.errors import explain

MAX_FILE_BYTES = 64 << 30
# Real catalogs shrink about sixteenfold. The ratio counts only once this much has come out.
MAX_EXPANSION, FREE_EXPANSION_BYTES = 500, 64 << 20
# In characters: a line, an element of an array, or a pretty-printed object.
MAX_JSON_DOCUMENT = 32 << 20
MAX_YAML_DOCUMENT = 8 << 20
# Two characters make a value, which takes some 70 bytes once parsed, and ten times that as YAML.
MAX_JSON_VALUES, MAX_YAML_VALUES = 1_000_000, 200_000
MAX_DEPTH = 100
# What all the aliases of one YAML document may add to it, in characters.
MAX_ALIASED = 8 << 20
# A file with this many faults in a row is something else altogether.
MAX_FAULTS_IN_A_ROW = 1000

TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
_UNDECODED = re.compile("[\udc80-\udcff]")
# Up to the next comma or opening bracket outside a string. It never fails, so never backtracks.
_TO_NEXT_VALUE = re.compile(r'(?:[^",\[{]++|"(?:[^"\\]++|\\.?)*+"?)*+(?:([,\[{])|\Z)', re.DOTALL)


@dataclass(frozen=True, slots=True)
class Document:
    value: Any
    line: int
    # The value as JSON; from a JSON file, just as it was written.
    text: str


@dataclass(frozen=True, slots=True)
class Fault:
    cause: str
    line: int
    content: bytes = b""
    # Nothing after it could be read.
    fatal: bool = False


def past_values(text: str, most: int) -> int | None:
    """Where a JSON text passes that many values, if it does. Nothing is built to find out."""
    if sum(map(text.count, ",[{")) <= most:
        return None
    found = next(islice(_TO_NEXT_VALUE.finditer(text), most, None), None)
    return found.start(1) if found and found[1] else None


def cause_of(error: Exception) -> str:
    """Why a document was refused, naming the field where that is known."""
    return explain(error) if isinstance(error, ValidationError) else str(error)


def fault_in(text: str, line: int, cause: str) -> Fault:
    return Fault(cause, line, text.encode(errors="surrogateescape"))


def encoding_fault(text: str, line: int) -> Fault | None:
    """Guessing at a legacy code page could change a digest unnoticed."""
    found = None if text.isascii() else _UNDECODED.search(text)
    if found is None:
        return None
    cause = f"byte 0x{ord(found[0]) & 0xFF:02x} is not UTF-8; save the file as UTF-8"
    return fault_in(text, line + text.count("\n", 0, found.start()), cause)
