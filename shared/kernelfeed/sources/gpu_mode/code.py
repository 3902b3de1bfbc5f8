"""What a rerun of a submission needs: its code, and its problem's files."""

import posixpath
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote, urlencode

from kernelfeed.errors import InvalidError
from kernelfeed.files.parsed import Document, Fault
from kernelfeed.problems.formats.gpu_mode import sources_of
from kernelfeed.sources.files import Files
from kernelfeed.sources.gpu_mode.boards import Boards
from kernelfeed.sources.gpu_mode.manifests import DATASET
from kernelfeed.sources.imports.importer import dig
from kernelfeed.sources.items import Failure, Notice
from kernelfeed.sources.shapes import MisshapenError, field_of, object_in, require_keys
from kernelfeed.sources.source import TOO_LARGE, GivingUpError, UnreadError
from kernelfeed.text import counted

if TYPE_CHECKING:
    from kernelfeed.sources.http import Fetcher

# The service's own limits.
IDS_PER_REQUEST, _ROWS_PER_RESPONSE = 50, 100
# Of gpu-mode/reference-kernels. A problem that changed later could make an honest entry look wrong.
PROBLEMS_COMMIT = "f83cb92a534cc67fa98d7e9813e7f8238abdb4e0"


class _Answer(NamedTuple):
    code: dict[int, str]
    # Submissions whose cell was cut short.
    truncated: set[int]
    # The submission of each row.
    rows: list[int]
    # The service knows only the first 5 GB of this config.
    partial: bool = False


class CodeService:
    """Hugging Face's filter service, which gives single rows of a dataset."""

    def __init__(self, http: "Fetcher", url: str) -> None:
        self._http, self._url = http, url
        self._lacking: set[int] = set()
        self._awaited: set[int] = set()

    def notices(self) -> Iterator[Notice]:
        if self._lacking:
            submissions = counted(len(self._lacking), "submission")
            yield Notice(f"Hugging Face gave no whole code for {submissions}.")

    def awaited(self, config: str) -> Iterator[Failure]:
        """Its index may be behind the files, so a config with rows that it lacks is read again."""
        count, self._awaited = len(self._awaited), set()
        if count:
            cause = f"it does not have {counted(count, 'submission')} yet"
            yield Failure(f"{self._url}/filter?config={config}", cause)

    async def add_to(self, rows: Sequence[dict[str, Any]], config: str) -> None:
        """Raises `UnreadError`."""
        ids = list(dict.fromkeys(row["submission_id"] for row in rows))
        found = await self._code_of(ids, config) if ids else {}
        self._lacking.update(set(ids) - found.keys())
        for row in rows:
            row["code"] = found.get(row["submission_id"])

    async def _code_of(self, ids: list[int], config: str) -> dict[int, str]:
        """The service cuts cells to fit a response, so what does not fit is asked for in halves."""
        # A submission has a row for each mode and runner, all with the same code.
        length = _ROWS_PER_RESPONSE if len(ids) > 1 else 1
        where = " OR ".join(f'"submission_id"={each}' for each in ids)
        query = {"dataset": DATASET, "config": config, "split": "train", "length": length}
        url = f"{self._url}/filter?{urlencode(query | {'where': where}, quote_via=quote)}"
        try:
            answer = await self._http.read(url, _answer, config)
        except (UnreadError, GivingUpError) as error:
            if not (isinstance(error, UnreadError) and error.status == TOO_LARGE):
                raise type(error)(_without_query(error.failure, config)) from None
            answer = _Answer({}, set(ids), [])
        found = {each: answer.code[each] for each in ids if each in answer.code}
        is_full = len(answer.rows) >= length
        left = [each for each in ids if each not in found and (is_full or each in answer.truncated)]
        if not (is_full or answer.partial):
            self._awaited.update(set(ids) - set(answer.rows) - answer.truncated)
        if len(ids) > 1:
            for half in filter(None, (left[: len(left) // 2], left[len(left) // 2 :])):
                found |= await self._code_of(half, config)
        return found


def _without_query(failure: Failure, config: str) -> Failure:
    origin = f"{failure.origin.partition('?')[0]}?config={config}"
    return Failure(origin, failure.cause, failure.content, failure.scope, failure.rest)


def _answer(body: bytes) -> _Answer:
    document = object_in(body)
    entries = field_of(document, "rows", list, "")
    require_keys(entries, ("row", "truncated_cells"), "rows")
    require_keys([dig(entry, "row") for entry in entries], ("submission_id", "code"), "rows")
    answer = _Answer({}, set(), [], document.get("partial") is True)
    for entry in entries:
        submission, code = dig(entry, "row", "submission_id"), dig(entry, "row", "code")
        cut = dig(entry, "truncated_cells")
        if type(submission) is not int:
            continue
        answer.rows.append(submission)
        if not isinstance(cut, list) or "code" in cut:
            answer.truncated.add(submission)
        elif isinstance(code, str):
            answer.code[submission] = code
    return answer


class Problems:
    """Each board's `task.yml` and the files that it names, read once if they can be."""

    def __init__(self, files: Files | None, boards: Boards) -> None:
        self._files, self._boards = files, boards
        self._problems: dict[str, dict[str, Any] | None] = {}
        self._texts: dict[str, str] = {}
        self._failures: dict[str, Failure] = {}
        self._outage: Failure | None = None
        self._lacking = 0

    def notices(self) -> Iterator[Notice]:
        if self._lacking:
            boards = counted(self._lacking, "board")
            yield Notice(f"The problem files of {boards} are missing, which only a rerun needs.")

    def of(self, board: str) -> dict[str, Any] | None:
        return self._problems.get(board)

    async def read(self, board: str) -> AsyncIterator[Failure]:
        """A score counts without its problem, so this raises nothing."""
        if board in self._problems or board not in self._boards.table:
            return
        self._problems[board] = None
        if self._outage:
            yield self._outage
            return
        try:
            if self._files:
                folder = f"problems/{self._boards.table[board]['folder']}"
                self._problems[board] = await self._problem(self._files, folder)
        except GivingUpError as error:
            self._outage = error.failure
            yield error.failure
        except UnreadError as error:
            if error.status != 404:
                yield error.failure
                return
        if self._problems[board] is None and not self._outage:
            self._lacking += 1

    async def _problem(self, files: Files, folder: str) -> dict[str, Any]:
        task, sources = await files.read(f"{folder}/task.yml", _task), {}
        for source in sources_of(task):
            path = posixpath.normpath(f"{folder}/{source}")
            if path.startswith("problems/"):
                if path not in self._texts:
                    self._texts[path] = await files.read(path, _text)
                sources[source] = self._texts[path]
        return {"task": task, "sources": sources}


def _text(body: bytes) -> str:
    try:
        return body.decode()
    except UnicodeError:
        raise MisshapenError("it is not UTF-8") from None


def _task(body: bytes) -> dict[str, Any]:
    # Every command loads every source, and few need a YAML parser.
    from kernelfeed.files.yaml_documents import yaml_documents

    found = next(yaml_documents(iter([_text(body)])), None)
    if not (isinstance(found, Document) and isinstance(task := found.value, dict)):
        raise MisshapenError(found.cause if isinstance(found, Fault) else "it is not a task")
    try:
        sources_of(task)
    except InvalidError as error:
        raise MisshapenError(str(error)) from None
    return task
