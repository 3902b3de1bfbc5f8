"""SHA-256 digests of bytes, and of JSON in its RFC 8785 canonical form."""

import hashlib
import re
from typing import Any

import orjson
import rfc8785

# Where sorted orjson and RFC 8785 can disagree: whole floats, exponents, integers near 2**53, and
# NaN (which orjson writes as null). A match inside a string only costs time.
_DOUBTFUL_NUMBER = re.compile(rb",[-0-9n](?:ull|[0-9]*+\.0|[0-9.]*+e[+-]?[0-9]++|[0-9]{15,}+),")
# A pattern that starts with one fixed byte is found three times as fast.
_PUNCTUATION_AS_COMMAS = bytes.maketrans(b":[]}", b",,,,")
# Outside the BMP, UTF-16 and UTF-8 order keys differently.
_ASTRAL = re.compile(rb"[\xf0-\xf4]")


def canonical_json(value: Any) -> bytes:
    """RFC 8785 bytes. orjson is several times faster, so it is used wherever it gives the same."""
    if isinstance(value, dict | list):
        try:
            text = orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
        except TypeError:
            return rfc8785.dumps(value)
        doubtful = _DOUBTFUL_NUMBER.search(text.translate(_PUNCTUATION_AS_COMMAS))
        if not doubtful and (text.isascii() or not _ASTRAL.search(text)):
            return text
    return rfc8785.dumps(value)


def digest_bytes(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def digest(value: Any) -> str:
    return digest_bytes(canonical_json(value))


def artifact_reference(content: bytes) -> dict[str, str]:
    """How a manifest points at an artifact."""
    return reference_to(digest_bytes(content))


def reference_to(name: str) -> dict[str, str]:
    return {"uri": f"kernelindex:artifact/{name}", "digest": name}
