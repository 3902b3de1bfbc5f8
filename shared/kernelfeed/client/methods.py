"""The one table of calls, which both clients inherit."""

from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

from kernelfeed.client import calls, catalog, webhooks
from kernelfeed.client import events as event_plans
from kernelfeed.client import reruns as rerun_plans
from kernelfeed.client.steps import Items, Plan
from kernelfeed.models.reruns import Rerun

if TYPE_CHECKING:
    from kernelfeed.client.asynchronous import AsyncClient, AsyncWaitableRerun
    from kernelfeed.client.blocking import Client, WaitableRerun

P = ParamSpec("P")
T = TypeVar("T")


class _Method:
    """Becomes a method with its plan's name, parameters and documentation.

    The client's `runner` takes the plan's steps. Subclasses say what that gives, by client.
    """

    def __init__(self, plan: Callable[..., Any], runner: str) -> None:
        self._plan, self._runner = plan, runner

    def __set_name__(self, owner: type, name: str) -> None:
        @wraps(self._plan)
        def method(client: object, /, *arguments: Any, **options: Any) -> Any:
            return getattr(client, self._runner)(self._plan(*arguments, **options))

        itself = Parameter("self", Parameter.POSITIONAL_ONLY)
        parameters = signature(self._plan).parameters.values()
        vars(method)["__signature__"] = Signature([itself, *parameters])
        setattr(owner, name, method)


class _Call(_Method, Generic[P, T]):
    def __init__(self, plan: Callable[P, Plan[T]]) -> None:
        super().__init__(plan, "_result")

    if TYPE_CHECKING:

        @overload
        def __get__(self, client: "Client", _: type) -> Callable[P, T]: ...
        @overload
        def __get__(
            self, client: "AsyncClient", _: type
        ) -> Callable[P, Coroutine[Any, Any, T]]: ...
        def __get__(self, client: object, _: type) -> Any: ...


class _Iterate(_Method, Generic[P, T]):
    def __init__(self, plan: Callable[P, Items[T]]) -> None:
        super().__init__(plan, "_items")

    if TYPE_CHECKING:

        @overload
        def __get__(self, client: "Client", _: type) -> Callable[P, Generator[T, None, None]]: ...
        @overload
        def __get__(
            self, client: "AsyncClient", _: type
        ) -> Callable[P, AsyncGenerator[T, None]]: ...
        def __get__(self, client: object, _: type) -> Any: ...


class _Waitable(_Method, Generic[P]):
    def __init__(self, plan: Callable[P, Plan[Rerun]]) -> None:
        super().__init__(plan, "_rerun")

    if TYPE_CHECKING:

        @overload
        def __get__(self, client: "Client", _: type) -> Callable[P, "WaitableRerun"]: ...
        @overload
        def __get__(
            self, client: "AsyncClient", _: type
        ) -> Callable[P, Coroutine[Any, Any, "AsyncWaitableRerun"]]: ...
        def __get__(self, client: object, _: type) -> Any: ...


class Methods:
    get = _Call(calls.get)
    pages = _Iterate(calls.pages)
    request = _Call(calls.request)

    find = _Call(catalog.find)
    runs = _Iterate(catalog.runs)
    run = _Call(catalog.run)
    group = _Call(catalog.group)
    history = _Iterate(catalog.history)
    operations = _Iterate(catalog.operations)
    operation = _Call(catalog.operation)
    compare = _Call(catalog.compare)
    artifact = _Call(catalog.artifact)
    bundle = _Call(catalog.bundle)
    status = _Call(catalog.status)

    events = _Iterate(event_plans.events)

    rerun = _Waitable(rerun_plans.rerun)
    get_rerun = _Waitable(rerun_plans.get_rerun)
    reruns = _Iterate(rerun_plans.reruns)
    compare_reruns = _Call(rerun_plans.compare_reruns)
    cancel_rerun = _Call(rerun_plans.cancel_rerun)
    wait_for_rerun = _Call(rerun_plans.wait_for_rerun)

    subscribe = _Call(webhooks.subscribe)
    subscriptions = _Iterate(webhooks.subscriptions)
    subscription = _Call(webhooks.subscription)
    unsubscribe = _Call(webhooks.unsubscribe)
    send_test = _Call(webhooks.send_test)
    rotate_secret = _Call(webhooks.rotate_secret)
    replay = _Call(webhooks.replay)
    enable = _Call(webhooks.enable)
    deliveries = _Iterate(webhooks.deliveries)
    delivery = _Call(webhooks.delivery)
