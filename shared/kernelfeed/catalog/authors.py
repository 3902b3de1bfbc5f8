"""When two spellings are one name."""

from functools import lru_cache
from unicodedata import normalize


@lru_cache(maxsize=4096)
def author_key(name: str) -> str:
    """Equal whatever the letter case, the spacing, and the way that accents are encoded."""
    return " ".join(normalize("NFKC", normalize("NFKC", name).casefold()).split())
