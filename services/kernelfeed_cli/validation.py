"""Checking files of manifests, with no server."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from kernelfeed.files.documents import Document, Fault, data_files, read_documents
from kernelfeed.files.parsed import cause_of
from kernelfeed.manifests import is_manifest, parse_manifest, seal
from kernelfeed.models.base import Model


class Verdict(Model):
    """A manifest's digest, or the cause of its having none."""

    file: str
    line: int | None = None
    digest: str | None = None
    kind: str | None = None
    name: str | None = None
    cause: str | None = None


def check_manifests(paths: Iterable[Path]) -> Iterator[Verdict]:
    """In a folder, a file that holds something else is passed over."""
    for path in paths:
        errors: list[OSError] = []
        files = filter(_has_manifest, data_files(path, errors.append)) if path.is_dir() else [path]
        found = False
        for file in files:
            for document in read_documents(file):
                found = True
                yield _verdict(str(file), document)
        for error in errors:
            yield Verdict(file=str(error.filename), cause=f"it cannot be read ({error.strerror})")
        if not found:
            yield Verdict(file=str(path), cause="it holds no manifest")


def _has_manifest(file: Path) -> bool:
    return any(
        found.fatal or b"kernelindex.dev" in found.content
        if isinstance(found, Fault)
        else is_manifest(found.value)
        for found in read_documents(file)
    )


def _verdict(file: str, found: Document | Fault) -> Verdict:
    if isinstance(found, Fault):
        return Verdict(file=file, line=found.line, cause=found.cause)
    try:
        sealed = seal(parse_manifest(found.value))
    except ValueError as error:
        return Verdict(file=file, line=found.line, cause=cause_of(error))
    kind, name = sealed.manifest.kind, sealed.manifest.metadata.name
    return Verdict(file=file, line=found.line, digest=sealed.digest, kind=kind, name=name)
