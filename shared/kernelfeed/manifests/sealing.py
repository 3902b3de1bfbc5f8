"""A manifest with its digest and its canonical bytes."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from kernelfeed.digests import canonical_json, digest_bytes
from kernelfeed.manifests.fields import API_VERSION, Envelope

M_co = TypeVar("M_co", bound=Envelope, covariant=True)
M = TypeVar("M", bound=Envelope)


@dataclass(frozen=True, slots=True)
class Sealed(Generic[M_co]):
    manifest: M_co
    digest: str
    body: bytes


def seal(manifest: M) -> Sealed[M]:
    """The digest covers `{apiVersion, kind, spec}`; the body adds `metadata`."""
    document = manifest.model_dump(by_alias=True, exclude_none=True)
    # The four keys are already in canonical order, so the spec is written once for both.
    head = f'{{"apiVersion":"{API_VERSION}","kind":"{manifest.kind}",'.encode()
    spec = b'"spec":' + canonical_json(document["spec"]) + b"}"
    metadata = b'"metadata":' + canonical_json(document["metadata"]) + b","
    return Sealed(manifest, digest_bytes(head + spec), head + metadata + spec)


def make(kind: type[M], metadata: dict[str, Any], spec: dict[str, Any]) -> Sealed[M]:
    """Validate and seal a manifest from its two parts, spelled as in JSON."""
    document = {"apiVersion": API_VERSION, "kind": kind.__name__, "metadata": metadata}
    return seal(kind.model_validate(document | {"spec": spec}))
