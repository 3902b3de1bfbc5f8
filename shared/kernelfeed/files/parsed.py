"""What a file may be, and what comes of reading one part of it."""

import re
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from kernelfeed.errors import explain

MAX_FILE_BYTES = 64 << 30
# Real catalogs shrink about sixteenfold. The ratio counts only once this much has come out.
MAX_EXPANSION, FREE_EXPANSION_BYTES = 500, 64 << 20
# In characters: a line, an element of an array, or a pretty-printed object.
MAX_JSON_DOCUMENT = 32 << 20
MAX_YAML_DOCUMENT = 8 << 20
MAX_DEPTH = 100
# What all the aliases of one YAML document may add to it, in characters.
MAX_ALIASED = 8 << 20
# A file with this many faults in a row is something else altogether.
MAX_FAULTS_IN_A_ROW = 1000

TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
_UNDECODED = re.compile("[\udc80-\udcff]")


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
