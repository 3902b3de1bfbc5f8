"""The AsyncAPI document, made from every `Stream` of the services and every event type."""

import inspect
import re
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from typing import Any, get_origin

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue
from pydantic_core import core_schema

from kernelfeed.events.stream import EVENTS_STREAM
from kernelfeed.infra import streams
from kernelfeed.infra.streams import Stream
from kernelfeed.models.event_data import EVENT_DATA
from kernelfeed.models.events import Event, EventType
from kernelfeed.reruns import messages as rerun_messages
from kernelfeed.sources import messages as source_messages

Json = dict[str, Any]

_PUBLIC = (EVENTS_STREAM, "kernelfeed:rerun-requests")
_ABOUT = (
    "Redis Streams. An entry holds its message as JSON in the field `json`, and may hold a W3C "
    "`traceparent` beside it. Channels tagged `public` keep their form from release to release. "
    "Webhooks and `/api/v1/events` carry the same events as `kernelfeed:events`."
)
_EVENTS = "Every event, in order. An entry's id is `<sequence>-0`. Bring your own consumer group."


@cache
def document() -> Json:
    streams = {stream.name: stream for stream in _streams()}
    schemas, definitions = _schemas(streams)
    events = {kind.value: _event_message(kind, schemas) for kind in EventType}
    channels = {_id(EVENTS_STREAM): _channel(EVENTS_STREAM, _EVENTS, events)}
    operations = {"announce": _operation("send", EVENTS_STREAM, "The notifier writes it.")}
    for name, stream in sorted(streams.items()):
        message = {"message": {"payload": schemas[name]}}
        channels[_id(name)] = _channel(name, stream.description, message)
        operations[f"consume-{_id(name)}"] = _operation(
            "receive", name, f"The consumer group `{stream.group}` reads it."
        )
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Kernelfeed", "version": version("kernelfeed"), "description": _ABOUT},
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
        "components": {"schemas": definitions},
    }


def _streams() -> Iterator[Stream[Any]]:
    """A function that gives a stream stands for a family of them, named by its parameters."""
    for module in (streams, source_messages, rerun_messages):
        for value in vars(module).values():
            if isinstance(value, Stream):
                yield value
            elif inspect.isfunction(value):
                signature = inspect.signature(value)
                if get_origin(signature.return_annotation) is Stream:
                    yield value(*(f"{{{name}}}" for name in signature.parameters))


class _Dialect(GenerateJsonSchema):
    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        """OpenAPI's `discriminator` is an object, which AsyncAPI refuses."""
        union = super().tagged_union_schema(schema)
        union.pop("discriminator", None)
        return union


def _schemas(streams: dict[str, Stream[Any]]) -> tuple[Json, Json]:
    """A reference for each stream, event type and `Event`, and the definitions that they use."""
    wanted: list[tuple[str, JsonSchemaMode, TypeAdapter[Any]]] = [
        ("Event", "serialization", TypeAdapter(Event)),
        *((kind.value, "serialization", TypeAdapter(EVENT_DATA[kind])) for kind in EventType),
        *((name, "validation", stream.adapter) for name, stream in streams.items()),
    ]
    found, shared = TypeAdapter.json_schemas(
        wanted, ref_template="#/components/schemas/{model}", schema_generator=_Dialect
    )
    definitions = shared["$defs"]
    # An event that belongs to no trace leaves the field out.
    definitions["Event"]["required"].remove("traceparent")
    return {name: schema for (name, _), schema in found.items()}, definitions


def _event_message(kind: EventType, schemas: Json) -> Json:
    particular = {"properties": {"type": {"const": kind.value}, "data": schemas[kind.value]}}
    return {
        "name": kind.value,
        "summary": EVENT_DATA[kind].__doc__,
        "payload": {"allOf": [schemas["Event"], particular]},
    }


def _channel(address: str, description: str, carried: Json) -> Json:
    channel = {
        "address": address,
        "description": description,
        "tags": [{"name": "public" if address in _PUBLIC else "internal"}],
        "messages": carried,
    }
    parameters: Json = {name: {} for name in re.findall(r"{(\w+)}", address)}
    return {**channel, "parameters": parameters} if parameters else channel


def _operation(action: str, address: str, summary: str) -> Json:
    return {"action": action, "channel": {"$ref": f"#/channels/{_id(address)}"}, "summary": summary}


def _id(address: str) -> str:
    return address.split(":")[1]
