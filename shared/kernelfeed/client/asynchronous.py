import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine
from contextlib import aclosing
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import httpx

from kernelfeed.client import calls, catalog, following, rerunning, webhooks
from kernelfeed.client.steps import (
    Give,
    Items,
    Pause,
    Plan,
    Send,
    Step,
    advance,
    connection,
    method_of,
    unreachable,
)
from kernelfeed.models.reruns import Rerun

P = ParamSpec("P")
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


async def _result(client: "AsyncClient", plan: Plan[T]) -> T:
    answer = None
    async with aclosing(_Steps(client)) as steps:
        while not isinstance(step := advance(plan, answer), StopIteration):
            answer = await steps.take(step)
    result: T = step.value
    return result


async def _items(client: "AsyncClient", plan: Items[T]) -> AsyncGenerator[T, None]:
    answer = None
    async with aclosing(_Steps(client)) as steps:
        while not isinstance(step := advance(plan, answer), StopIteration):
            answer = (yield step.item) if isinstance(step, Give) else await steps.take(step)


async def _rerun(client: "AsyncClient", plan: Plan[Rerun]) -> AsyncWaitableRerun:
    rerun = AsyncWaitableRerun(**dict(await _result(client, plan)))
    rerun._client = client
    return rerun


def _call(plan: Callable[P, Plan[T]]) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    return method_of(plan, _result)


def _iterate(plan: Callable[P, Items[T]]) -> Callable[Concatenate[Any, P], AsyncGenerator[T, None]]:
    return method_of(plan, _items)


def _waitable(
    plan: Callable[P, Plan[Rerun]],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, AsyncWaitableRerun]]:
    return method_of(plan, _rerun)


class AsyncClient:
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

    get = _call(calls.get)
    pages = _iterate(calls.pages)
    request = _call(calls.request)

    runs = _iterate(catalog.runs)
    run = _call(catalog.run)
    group = _call(catalog.group)
    history = _iterate(catalog.history)
    operations = _iterate(catalog.operations)
    operation = _call(catalog.operation)
    compare = _call(catalog.compare)
    status = _call(catalog.status)

    events = _iterate(following.events)

    rerun = _waitable(rerunning.rerun)
    get_rerun = _waitable(rerunning.get_rerun)
    reruns = _iterate(rerunning.reruns)
    cancel_rerun = _call(rerunning.cancel_rerun)
    wait_for_rerun = _call(rerunning.wait_for_rerun)

    subscribe = _call(webhooks.subscribe)
    subscriptions = _iterate(webhooks.subscriptions)
    subscription = _call(webhooks.subscription)
    unsubscribe = _call(webhooks.unsubscribe)
    send_test = _call(webhooks.send_test)
    rotate_secret = _call(webhooks.rotate_secret)
    replay = _call(webhooks.replay)
    enable = _call(webhooks.enable)
    deliveries = _iterate(webhooks.deliveries)
    delivery = _call(webhooks.delivery)
