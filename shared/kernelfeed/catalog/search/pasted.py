"""Links, ids and digests in a question."""

import re
from contextlib import suppress
from typing import NamedTuple
from uuid import UUID

from kernelfeed.catalog.references import find_group_id, find_run_id
from kernelfeed.errors import ConflictError, NotFoundError
from kernelfeed.infra.database import Executor, load_queries

SQL = load_queries(__file__)
# Shorter hex, such as `4096` or `b200`, is more likely a size or a word.
_REFERENCE = re.compile(
    r"(?P<sure>/runs/|/groups/|sha256(?::|%3a))?(?:sha256(?::|%3a))?(?<![^\s/:(<\[\"'`a])"
    r"(?P<hex>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?(sure)[0-9a-f]{4,64}|\b[0-9a-f]{8,64}))"
    r"(?![\w-])",
    re.IGNORECASE,
)
_OPERATION_LINK = re.compile(r"\S*/operations/([a-z0-9-]{1,100})\S*", re.IGNORECASE)
_LINK = re.compile(r"https?://\S*", re.IGNORECASE)
_MOST = 3


class Pasted(NamedTuple):
    # With a link to an operation as a filter, and without other links.
    question: str
    group_id: int | None = None
    run_id: UUID | None = None


async def pasted_in(database: Executor, question: str) -> Pasted:
    """Raises `NotFoundError` for what can only be a reference, and is none in this catalog."""
    for found in list(_REFERENCE.finditer(question))[:_MOST]:
        try:
            if found["sure"] != "/groups/":
                run_id = await find_run_id(database, found["hex"])
                return Pasted(question, await database.fetchval(SQL["group_of"], run_id), run_id)
        except (NotFoundError, ConflictError):
            with suppress(NotFoundError):
                return Pasted(question, await find_group_id(database, found["hex"]))
            if found["sure"] or "-" in found["hex"]:
                raise
        else:
            return Pasted(question, await find_group_id(database, found["hex"]))
    return Pasted(_LINK.sub(" ", _OPERATION_LINK.sub(r"op:\1", question)))
