"""What a user may name to import: a path or a URL."""

from pathlib import Path
from urllib.parse import urlsplit


def is_url(target: str) -> bool:
    return target.lower().startswith(("http://", "https://"))


def public_name(target: str) -> str:
    """It shows neither where a file is, nor a URL's password or signed query."""
    if not is_url(target):
        path = Path(target)
        return (path.resolve() if path.is_dir() else path).name
    try:
        parts = urlsplit(target)
    except ValueError:
        return "the URL"
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
