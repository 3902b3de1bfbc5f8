"""The filter options that `watch` and `webhooks create` share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

import typer

After = Annotated[int | None, typer.Option(min=0, help="Start after this sequence number.")]
_REPEATABLE = {
    "type": "Such as run.published or 'rerun.*'.",
    "source": "Such as sol-execbench.",
    "operation": "An operation's slug.",
    "group": "A comparison key, or a prefix.",
    "gpu": "Such as B200.",
    "author": "Of a change of leader: the new one, or the old.",
    "dethroned": "Only when this author loses first place.",
    "evidence": "reported, reproducible, verified or replicated.",
    "flag": "Such as FAILS_AUDIT.",
}
_OPTIONS: dict[str, Any] = {
    name: Annotated[list[str] | None, typer.Option(help=text, metavar="TEXT")]
    for name, text in _REPEATABLE.items()
} | {"max_rank": Annotated[int | None, typer.Option(help="Only runs ranked this well.")]}


def with_event_filters(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option for each filter. It receives them as its `**filters`."""

    @wraps(command)
    def filtered(**options: Any) -> None:
        command(**options)

    own = [p for p in signature(command).parameters.values() if p.kind != Parameter.VAR_KEYWORD]
    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in _OPTIONS.items()
    ]
    vars(filtered)["__signature__"] = signature(command).replace(parameters=own + added)
    filtered.__annotations__ = {each.name: each.annotation for each in own + added}
    return filtered
