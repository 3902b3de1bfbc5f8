"""The public interface as a flat list of promises, one on each line.

Run this module to record new promises. It never drops one: only a person can decide on a break.
"""

import inspect
from pathlib import Path

import typer.main

import kernelfeed
from kernelfeed_api import asyncapi
from kernelfeed_api.app import create_app
from kernelfeed_api.backend import Backend
from kernelfeed_api.settings import ApiSettings
from kernelfeed_cli.main import app as command_line

SNAPSHOT = Path(__file__).with_suffix(".txt")
PUBLIC_STREAMS = ("kernelfeed:events", "kernelfeed:rerun-requests")


def promises():
    openapi = create_app(Backend(ApiSettings(), None, None)).openapi()
    command = typer.main.get_command(command_line)
    return {*_http(openapi), *_streams(asyncapi.document()), *_command(command), *_python()}


def recorded():
    return set(SNAPSHOT.read_text().splitlines())


def _http(document):
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route, parameters = f"http {method.upper()} {path}", operation.get("parameters", [])
            yield f"{route} needs [{', '.join(p['name'] for p in parameters if p['required'])}]"
            yield from (f"{route} takes {p['in']} {p['name']}" for p in parameters)
            for media in operation.get("requestBody", {}).get("content", {}).values():
                yield from _shape(f"{route} body", media["schema"])
            for status, response in operation["responses"].items():
                if status.startswith("2"):
                    yield f"{route} answers {status}"
                    for media in response.get("content", {}).values():
                        yield from _shape(f"{route} answer", media.get("schema", {}))
    for name, schema in document["components"]["schemas"].items():
        yield from _shape(f"http {name}", schema)


def _streams(document):
    schemas, wanted = document["components"].get("schemas", {}), []
    for channel in document["channels"].values():
        if channel["address"] in PUBLIC_STREAMS:
            yield f"stream {channel['address']}"
            for name, message in channel["messages"].items():
                payload = _resolved(document, message)["payload"]
                wanted.append(payload)
                yield from _shape(f"stream {channel['address']} {name}", payload)
    seen = set()
    while wanted:
        for name in set(_references(wanted.pop())) - seen:
            seen.add(name)
            wanted.append(schemas[name])
            yield from _shape(f"stream {name}", schemas[name])


def _resolved(document, node):
    for part in node["$ref"].split("/")[1:] if "$ref" in node else ():
        document = document[part]
    return document if "$ref" in node else node


def _references(node):
    if isinstance(node, dict) and "$ref" in node:
        yield node["$ref"].rpartition("/")[2]
    for child in (
        node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    ):
        yield from _references(child)


def _shape(where, schema):
    if "$ref" in schema:
        yield f"{where}: {schema['$ref'].rpartition('/')[2]}"
    elif values := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        yield from (f"{where}: {value!r}" for value in values)
    elif "type" in schema:
        yield f"{where}: {schema['type']}"
    if "Request" in where or " body" in where:
        # In what a caller sends, a field that becomes required is a break too.
        yield from [f"{where} needs {sorted(schema.get('required', []))}"] * (
            "properties" in schema
        )
    for option in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
        yield from _shape(where, option)
    for name, field in schema.get("properties", {}).items():
        yield from _shape(f"{where}.{name}", field)
    if isinstance(schema.get("items"), dict):
        yield from _shape(f"{where}[]", schema["items"])


def _command(command, words="kernelfeed"):
    needed = [parameter.opts[0] for parameter in command.params if parameter.required]
    yield f"command {words} needs {needed}"
    for parameter in command.params:
        for spelling in (*parameter.opts, *parameter.secondary_opts):
            yield f"command {words} takes {spelling}"
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from _command(subcommand, f"{words} {name}")


def _python():
    for name in kernelfeed.__all__:
        exported = getattr(kernelfeed, name)
        yield from _signature(name, exported)
        members = (
            inspect.getmembers(exported, inspect.isfunction) if inspect.isclass(exported) else ()
        )
        for method, function in members:
            if not method.startswith("_"):
                yield from _signature(f"{name}.{method}", function)


def _signature(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    yield f"python {name} needs {[p.name for p in named if p.default is p.empty]}"
    for place, parameter in enumerate(parameters, start=1):
        positional = f" at {place}" if parameter.kind < parameter.KEYWORD_ONLY else ""
        yield f"python {name} takes {parameter.name}{positional}"


if __name__ == "__main__":
    known = recorded() if SNAPSHOT.exists() else set()
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(known | promises())))
