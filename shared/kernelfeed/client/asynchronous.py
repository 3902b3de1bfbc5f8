import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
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


class AsyncWaitableRerun(Rerun):
    _client: "AsyncClient"

    async def wait(
        self,
        timeout: float | None = None,  # noqa: ASYNC109
        on_progress: Callable[[Rerun], object] | None = None,
    ) -> Rerun:
        """As `AsyncClient.wait_for_rerun`."""
        return await self._client.wait_for_rerun(self.id, timeout, on_progress)


class _Steps:
    """Takes the steps of one plan."""

    def __init__(self, client: "AsyncClient") -> None:
        self._url, self._http = client.url, client._http
        self._response: httpx.Response | None = None
        self._chunks: AsyncIterator[bytes]

    async def take(self, step: Step) -> object:
        try:
            if isinstance(step, Pause):
                await self.aclose()
                await asyncio.sleep(step.seconds)
                return None
            return await (self._send(step) if isinstance(step, Send) else anext(self._chunks, b""))
        except httpx.TransportError as error:
            return unreachable(self._url, error)

    async def aclose(self) -> None:
        if self._response:
            await self._response.aclose()

    async def _send(self, step: Send) -> httpx.Response:
        request = self._http.build_request(step.method, step.path, **step.options)
        response = self._response = await self._http.send(request, stream=True)
        if step.stream and response.is_success:
            self._chunks = response.aiter_bytes()
        else:
            await response.aread()
        return response


class AsyncClient(Methods):
    """`Client` for asyncio: await its calls, and use `async for` on what they iterate."""

    def __init__(self, url: str | None = None, api_key: str | None = None) -> None:
        self.url, options = connection(url, api_key)
        self._http = httpx.AsyncClient(**options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _result(self, plan: Plan[T]) -> T:
        answer = None
        async with aclosing(_Steps(self)) as steps:
            while not isinstance(step := advance(plan, answer), StopIteration):
                answer = await steps.take(step)
        result: T = step.value
        return result

    async def _items(self, plan: Items[T]) -> AsyncGenerator[T, None]:
        answer = None
        async with aclosing(_Steps(self)) as steps:
            while not isinstance(step := advance(plan, answer), StopIteration):
                answer = (yield step.item) if isinstance(step, Give) else await steps.take(step)

    async def _rerun(self, plan: Plan[Rerun]) -> AsyncWaitableRerun:
        rerun = AsyncWaitableRerun(**dict(await self._result(plan)))
        rerun._client = self
        return rerun
