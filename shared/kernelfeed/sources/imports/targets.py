"""What a user may name to import: a path or a URL."""

import re
from pathlib import Path
from urllib.parse import urlsplit


def is_url(target: str) -> bool:
    """Of any scheme, since the error for a missing path would quote all of it."""
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", target))


def public_name(target: str) -> str:
    """It shows neither where a file is, nor a URL's password or signed query."""
    if not is_url(target):
        path = Path(target)
        return (path.resolve() if path.is_dir() else path).name
    try:
        parts = urlsplit(target)
        # A `/`, `?` or `#` in a password ends the host there, and leaves its start as the port.
        _ = parts.port
    except ValueError:
        return "the URL"
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
