"""The value types and the strictness that all manifest kinds share."""

import re
from datetime import datetime
from fractions import Fraction
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

API_VERSION = "kernelindex.dev/v1alpha1"
MAX_INTEGER = 2**53 - 1

_DURATION = re.compile(r"([0-9]{1,30}(?:\.[0-9]{1,30})?)\s?(ns|us|µs|μs|ms|s)")
_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9}
_INSTANT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z", re.ASCII)


def _nanoseconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = _DURATION.fullmatch(value)
    if match is None:
        raise ValueError("a duration is whole nanoseconds, or text such as '7.8 us'")
    nanoseconds = Fraction(match[1]) * _NANOSECONDS[match[2]]
    if nanoseconds.denominator != 1:
        raise ValueError(f"{value} is not a whole number of nanoseconds")
    return nanoseconds.numerator


def _instant(text: str) -> str:
    if not _INSTANT.fullmatch(text):
        raise ValueError("a time is UTC and ends in Z, as in 2026-08-01T12:00:00Z")
    datetime.fromisoformat(text)
    return text


def _https(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" or not parts.hostname or not url.isprintable() or url != url.strip():
        raise ValueError("a URL must be https")
    return url


def _as_set(items: list[str]) -> list[str]:
    return sorted(set(items), key=lambda item: item.encode("utf-16-be"))


Digest = Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]
Token = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]
Slug = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]*$", max_length=100)]
Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9._-]*$", max_length=200)]
Url = Annotated[str, Field(max_length=2000), AfterValidator(_https)]
Instant = Annotated[str, AfterValidator(_instant)]
Text50 = Annotated[str, Field(max_length=50)]
Text100 = Annotated[str, Field(max_length=100)]
Text200 = Annotated[str, Field(max_length=200)]
Text500 = Annotated[str, Field(max_length=500)]
Text1000 = Annotated[str, Field(max_length=1000)]
Text2000 = Annotated[str, Field(max_length=2000)]
Integer = Annotated[int, Field(ge=-MAX_INTEGER, le=MAX_INTEGER)]
Natural = Annotated[int, Field(ge=0, le=MAX_INTEGER)]
Positive = Annotated[int, Field(gt=0, le=MAX_INTEGER)]
# Whole numbers stay `int`, which keeps canonical JSON on its fast path.
Number = Integer | float
Magnitude = Annotated[float, Field(ge=0)]
Ratio = Annotated[float, Field(ge=0, le=1)]
Duration = Annotated[Natural, BeforeValidator(_nanoseconds)]
AsSet = AfterValidator(_as_set)


class Strict(BaseModel):
    """No unknown field, no null and no coercion: each would change a digest unnoticed."""

    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        alias_generator=to_camel,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_null(cls, data: Any) -> Any:
        if isinstance(data, dict) and None in data.values():
            name = next(name for name, value in data.items() if value is None)
            raise ValueError(f"{name} is null; leave an absent value out")
        return data


def present(**fields: Any) -> dict[str, Any]:
    """The fields that have a value, for building a manifest from optional facts."""
    return {name: value for name, value in fields.items() if value is not None}


class ArtifactRef(Strict):
    uri: Text2000
    digest: Digest


class Author(Strict):
    name: Text200 | None = None
    github: Text100 | None = None


class SourceRef(Strict):
    url: Url


class Metadata(Strict):
    name: Name
    title: Text200 | None = None
    description: Text2000 | None = None
    labels: dict[Token, Text200] | None = None
    authors: list[Author] | None = None
    source_refs: list[SourceRef] | None = None


class Envelope(Strict):
    api_version: Literal["kernelindex.dev/v1alpha1"]
    kind: str
    metadata: Metadata
    spec: Strict
