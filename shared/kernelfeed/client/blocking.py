import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import Self, TypeVar

import httpx

from kernelfeed.client.methods import Methods
from kernelfeed.client.steps import (
    Give,
    Items,
    Pause,
    Plan,
    Send,
    Step,
    advance,
    connection,
    unreachable,
)
from kernelfeed.models.reruns import Rerun

T = TypeVar("T")


class WaitableRerun(Rerun):
    _client: "Client"

    def wait(
        self, timeout: float | None = None, on_progress: Callable[[Rerun], object] | None = None
    ) -> Rerun:
        """As `Client.wait_for_rerun`."""
        return self._client.wait_for_rerun(self.id, timeout, on_progress)


class _Steps:
    """Takes the steps of one plan."""

    def __init__(self, client: "Client") -> None:
        self._url, self._http = client.url, client._http
        self._response: httpx.Response | None = None
        self._chunks: Iterator[bytes]

    def take(self, step: Step) -> object:
        try:
            if isinstance(step, Pause):
                self.close()
                time.sleep(step.seconds)
                return None
            return self._send(step) if isinstance(step, Send) else next(self._chunks, b"")
        except httpx.TransportError as error:
            return unreachable(self._url, error)

    def close(self) -> None:
        if self._response:
            self._response.close()

    def _send(self, step: Send) -> httpx.Response:
        request = self._http.build_request(step.method, step.path, **step.options)
        response = self._response = self._http.send(request, stream=True)
        if step.stream and response.is_success:
            self._chunks = response.iter_bytes()
        else:
            response.read()
        return response


class Client(Methods):
    """Without arguments, it finds the catalog as the `kernelfeed` command does."""

    def __init__(self, url: str | None = None, api_key: str | None = None) -> None:
        self.url, options = connection(url, api_key)
        self._http = httpx.Client(**options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def _result(self, plan: Plan[T]) -> T:
        answer = None
        with closing(_Steps(self)) as steps:
            while not isinstance(step := advance(plan, answer), StopIteration):
                answer = steps.take(step)
        result: T = step.value
        return result

    def _items(self, plan: Items[T]) -> Generator[T, None, None]:
        answer = None
        with closing(_Steps(self)) as steps:
            while not isinstance(step := advance(plan, answer), StopIteration):
                answer = (yield step.item) if isinstance(step, Give) else steps.take(step)

    def _rerun(self, plan: Plan[Rerun]) -> WaitableRerun:
        rerun = WaitableRerun(**dict(self._result(plan)))
        rerun._client = self
        return rerun
