from collections.abc import Iterator
from typing import Any, Self, TypeVar
from urllib.parse import quote
from uuid import UUID

import httpx
from pydantic import ValidationError

from kernelfeed.errors import KernelfeedError
from kernelfeed.models.base import Model, Page, Problem
from kernelfeed.models.groups import Record, Standings
from kernelfeed.models.operations import Operation, OperationDetail
from kernelfeed.models.runs import Comparison, Run, RunDetail, RunFilter
from kernelfeed.models.status import Status
from kernelfeed.settings import Settings

M = TypeVar("M", bound=Model)
_PAGE = 200


class Client:
    """Without arguments, it finds the catalog as the `kernelfeed` command does."""

    def __init__(self, url: str | None = None, api_key: str | None = None) -> None:
        if url is None:
            settings = Settings.load()
            url = settings.url
            if api_key is None and settings.api_key:
                api_key = settings.api_key.get_secret_value()
        self.url = url.rstrip("/")
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._http = httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=30)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def runs(self, **filters: Any) -> Iterator[Run]:
        """Newest first. The filters are the fields of `RunFilter`."""
        wanted = RunFilter.model_validate(filters, extra="forbid")
        return self.pages(Run, "/runs", **wanted.as_json())

    def run(self, reference: str | UUID) -> RunDetail:
        return self.get(RunDetail, f"/runs/{segment(reference)}")

    def group(
        self, key: str, *, best: str | None = None, limit: int = 50, cursor: str | None = None
    ) -> Standings:
        return self.get(Standings, f"/groups/{segment(key)}", best=best, limit=limit, cursor=cursor)

    def history(self, key: str) -> Iterator[Record]:
        return self.pages(Record, f"/groups/{segment(key)}/history")

    def operations(self, q: str | None = None) -> Iterator[Operation]:
        return self.pages(Operation, "/operations", q=q)

    def operation(self, slug: str) -> OperationDetail:
        return self.get(OperationDetail, f"/operations/{segment(slug)}")

    def compare(self, *references: str | UUID) -> Comparison:
        return self.get(Comparison, "/compare", run=[str(reference) for reference in references])

    def status(self) -> Status:
        return self.get(Status, "/status")

    def get(self, model: type[M], path: str, **query: Any) -> M:
        given = {name: value for name, value in query.items() if value is not None}
        return self.request(model, "GET", path, params=given)

    def pages(self, model: type[M], path: str, **query: Any) -> Iterator[M]:
        page_type: Any = Page.__class_getitem__(model)
        cursor = None
        while True:
            page = self.get(page_type, path, **query, limit=_PAGE, cursor=cursor)
            yield from page.items
            if (cursor := page.next_cursor) is None:
                return

    def request(self, model: type[M], method: str, path: str, **options: Any) -> M:
        """Call any route under `/api/v1`. The options are httpx's."""
        try:
            response = self._http.request(method, path, **options)
        except httpx.TransportError as error:
            raise KernelfeedError(
                "UNREACHABLE",
                f"Kernelfeed does not answer at {self.url} ({error}). "
                "Start it with `kernelfeed up`, or set KERNELFEED_URL.",
            ) from None
        try:
            if response.is_success:
                return model.model_validate_json(response.content)
            problem = Problem.model_validate_json(response.content)
        except ValidationError:
            raise KernelfeedError(
                "BAD_RESPONSE",
                f"{self.url} answered HTTP {response.status_code}, but not as Kernelfeed does.",
            ) from None
        refusal = KernelfeedError(problem.code, problem.detail)
        refusal.status = problem.status
        raise refusal


def segment(value: str | UUID) -> str:
    """One segment of a path, whatever it holds."""
    return quote(str(value), safe=":", errors="replace").replace(".", "%2E") or "%20"
