"""Secrets that are known, and the search for them."""

import base64
import secrets
from urllib.parse import quote

# An error may quote only the part of a secret that lies before or after a `/` or an `@`.
_PIECE = 10


def new_secret():
    return secrets.token_hex(16)


def leaks(planted, places):
    """Which secrets, by name, show in which places: in part, escaped or in base64."""
    found = set()
    for place, content in places.items():
        text = content.decode("latin-1") if isinstance(content, bytes) else content
        assert text, f"there is nothing in {place} to search"
        for name, secret in planted.items():
            if any(piece in text for piece in _pieces(secret)):
                found.add((name, place))
    return found


def _pieces(secret):
    # Base64 spells the same bytes in three ways, by where they start.
    encoded = [base64.b64encode(secret.encode()[skip:]).decode() for skip in range(3)]
    for form in (secret, quote(secret, safe=""), *encoded):
        yield from (form[at : at + _PIECE] for at in range(0, len(form) - _PIECE, _PIECE // 2))
