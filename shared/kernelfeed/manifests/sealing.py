"""A manifest with its digest and its canonical bytes."""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import orjson

from kernelfeed.manifests.digests import canonical_json, digest_bytes
from kernelfeed.manifests.fields import API_VERSION, Envelope

M_co = TypeVar("M_co", bound=Envelope, covariant=True)
M = TypeVar("M", bound=Envelope)


@dataclass(slots=True)
class Sealed(Generic[M_co]):
    kind: type[M_co]
    digest: str
    body: bytes
    _manifest: M_co | None = field(default=None, compare=False)

    @property
    def manifest(self) -> M_co:
        if self._manifest is None:
            self._manifest = self.kind.model_validate(orjson.loads(self.body))
        return self._manifest


def seal(manifest: M) -> Sealed[M]:
    document = manifest.model_dump(by_alias=True, exclude_none=True)
    metadata, spec = canonical_json(document["metadata"]), canonical_json(document["spec"])
    return _assemble(type(manifest), metadata, spec, manifest)


def make(kind: type[M], metadata: dict[str, Any], spec: dict[str, Any]) -> Sealed[M]:
    """Validate and seal a manifest from its two parts, spelled as in JSON."""
    document = {"apiVersion": API_VERSION, "kind": kind.__name__, "metadata": metadata}
    return seal(kind.model_validate(document | {"spec": spec}))


def make_unchecked(kind: type[M], metadata: dict[str, Any], spec: dict[str, Any]) -> Sealed[M]:
    """As `make`, in a third of the time, for parts that validation would pass and leave alone."""
    return _assemble(kind, canonical_json(metadata), canonical_json(spec), None)


def _assemble(kind: type[M], metadata: bytes, spec: bytes, manifest: M | None) -> Sealed[M]:
    """The digest covers `{apiVersion, kind, spec}`; the body adds `metadata`."""
    # The four keys are already in canonical order, so the spec is written once for both.
    head = f'{{"apiVersion":"{API_VERSION}","kind":"{kind.__name__}",'.encode()
    digest = digest_bytes(b'%b"spec":%b}' % (head, spec))
    return Sealed(kind, digest, b'%b"metadata":%b,"spec":%b}' % (head, metadata, spec), manifest)
