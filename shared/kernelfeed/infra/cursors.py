"""Opaque positions in lists. Each holds the sort key of the last item, so deep pages are cheap."""

import base64
from collections.abc import Callable, Sequence
from functools import cache
from typing import Annotated, Any, TypeVar

import pydantic_core
from pydantic import Field, TypeAdapter

from kernelfeed.errors import KernelfeedError
from kernelfeed.models.base import Page

T = TypeVar("T")

DEFAULT_LIMIT, MAX_LIMIT = 50, 500
# Parts of a position, bounded so that a forged one cannot upset Postgres.
Int32 = Annotated[int, Field(ge=0, lt=2**31 - MAX_LIMIT - 1)]
Int64 = Annotated[int, Field(ge=0, lt=2**63)]
Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]


def encode_cursor(position: object) -> str:
    return base64.urlsafe_b64encode(pydantic_core.to_json(position)).decode().rstrip("=")


def decode_cursor(cursor: str | None, shape: Any) -> Any:
    """The position as a value of type `shape`, or None at the start of a list."""
    if cursor is None:
        return None
    try:
        return _adapter(shape).validate_json(base64.urlsafe_b64decode(cursor + "=="))
    except ValueError:
        raise KernelfeedError(
            "BAD_CURSOR", "The cursor is not one that this list gave as `nextCursor`."
        ) from None


def page_of(items: Sequence[T], limit: int, position: Callable[[T], object]) -> Page[T]:
    """A page from up to `limit + 1` items, of which the extra one shows that there are more."""
    cursor = encode_cursor(position(items[limit - 1])) if len(items) > limit else None
    return Page(items=list(items[:limit]), next_cursor=cursor)


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)
