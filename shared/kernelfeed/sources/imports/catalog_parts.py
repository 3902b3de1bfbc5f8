"""What a catalog holds besides runs: other manifests, credits, annotations and tombstones."""

from collections.abc import Sequence

import orjson

from kernelfeed.manifests import Sealed, parse_manifest, seal
from kernelfeed.manifests.fields import Envelope
from kernelfeed.models.credits import Credit
from kernelfeed.problems.bundle import Bundle, implementation_manifest
from kernelfeed.problems.mapping import operation_manifest
from kernelfeed.sources.imports.records import Annotation, Tombstone
from kernelfeed.sources.mapped import Extras, Mapped, Skip, StoredBundle


class _PartMapper:
    def __init__(self, context: str) -> None:
        """Each record stands alone."""

    def shared_manifests(self) -> Sequence[Sealed[Envelope]]:
        return ()


class ManifestMapper(_PartMapper):
    def map(self, text: str) -> Mapped:
        manifest = seal(parse_manifest(orjson.loads(text)))
        return Mapped(None, extras=Extras(manifest=manifest, note="manifest"))


class CreditMapper(_PartMapper):
    def map(self, text: str) -> Mapped:
        return Mapped(None, extras=Extras(credit=Credit.model_validate_json(text)))


class TombstoneMapper(_PartMapper):
    def map(self, text: str) -> Mapped:
        stone = Tombstone.model_validate_json(text)
        return Mapped(Skip(stone.reason, stone.detail), stone.twin)


class AnnotationMapper(_PartMapper):
    def __init__(self, context: str) -> None:
        self._bundle = None
        if context:
            bundle = Bundle.model_validate_json(context)
            operation = operation_manifest(bundle.definition).digest
            implementation = implementation_manifest(bundle.definition, operation, bundle.solution)
            self._bundle = StoredBundle(context.encode(), implementation.digest)

    def map(self, text: str) -> Mapped:
        annotation = Annotation.model_validate_json(text)
        if annotation.superseded_by == annotation.run:
            raise ValueError("a run cannot supersede itself")
        artifacts = [(each.media_type, each.content()) for each in annotation.artifacts]
        extras = Extras(annotation=annotation, bundle=self._bundle, artifacts=artifacts)
        return Mapped(None, extras=extras)
