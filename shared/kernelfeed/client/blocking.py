import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import httpx

from kernelfeed.client import calls, catalog, following, rerunning, webhooks
from kernelfeed.client.calls import segment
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

__all__ = ["Client", "WaitableRerun", "segment"]
P = ParamSpec("P")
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


def _result(client: "Client", plan: Plan[T]) -> T:
    answer = None
    with closing(_Steps(client)) as steps:
        while not isinstance(step := advance(plan, answer), StopIteration):
            answer = steps.take(step)
    result: T = step.value
    return result


def _items(client: "Client", plan: Items[T]) -> Generator[T, None, None]:
    answer = None
    with closing(_Steps(client)) as steps:
        while not isinstance(step := advance(plan, answer), StopIteration):
            answer = (yield step.item) if isinstance(step, Give) else steps.take(step)


def _rerun(client: "Client", plan: Plan[Rerun]) -> WaitableRerun:
    rerun = WaitableRerun(**dict(_result(client, plan)))
    rerun._client = client
    return rerun


def _call(plan: Callable[P, Plan[T]]) -> Callable[Concatenate[Any, P], T]:
    return method_of(plan, _result)


def _iterate(
    plan: Callable[P, Items[T]],
) -> Callable[Concatenate[Any, P], Generator[T, None, None]]:
    return method_of(plan, _items)


def _waitable(plan: Callable[P, Plan[Rerun]]) -> Callable[Concatenate[Any, P], WaitableRerun]:
    return method_of(plan, _rerun)


class Client:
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
