"""When two spellings are one name."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from unicodedata import normalize


@lru_cache(maxsize=4096)
def author_key(name: str) -> str:
    """Equal whatever the letter case, the spacing, and the way that accents are encoded."""
    return " ".join(normalize("NFKC", normalize("NFKC", name).casefold()).split())


def is_dethroned(previous: Mapping[str, Any], leader: Mapping[str, Any] | None) -> bool:
    """Whether first place went to somebody else. Both are runs, as JSON."""
    if leader is None:
        return True
    # A correction may bring a new name with it.
    if previous.get("supersededBy") == leader["id"]:
        return False
    # Within one source, two spellings are two accounts.
    if previous["source"] == leader["source"]:
        return bool(previous["author"] != leader["author"])
    return author_key(previous["author"]) != author_key(leader["author"])
