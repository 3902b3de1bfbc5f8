"""Whose code, and which revision of it."""

from typing import Annotated, Literal

from kernelfeed.manifests.fields import (
    AsSet,
    Commit,
    Digest,
    Envelope,
    Name,
    Positive,
    Strict,
    Text50,
    Text100,
    Text200,
    Text500,
    Text1000,
    Token,
    Url,
)


class Host(Strict):
    kind: Literal["github", "huggingface", "gitlab", "other"]
    id: Text200


class Package(Strict):
    ecosystem: Token
    name: Text200


class Project(Strict):
    name: Text200
    kind: Literal["library", "individual", "vendor"] | None = None
    repository: Url | None = None
    homepage: Url | None = None
    host: Host | None = None
    packages: list[Package] | None = None


class SoftwareProject(Envelope):
    kind: Literal["SoftwareProject"]
    spec: Project


class ProjectRevision(Strict):
    repository: Url | None = None
    commit: Commit | None = None
    version: Text100 | None = None
    tree_digest: Digest | None = None


class OperationRef(Strict):
    spec_digest: Digest


class EntryPoint(Strict):
    language: Token
    path: Text500 | None = None
    symbol: Text200 | None = None
    interface: Token | None = None


class Support(Strict):
    hardware_architectures: Annotated[list[Token], AsSet]
    products_tested: Annotated[list[Text100], AsSet] | None = None
    axes: Annotated[list[Text200], AsSet] | None = None
    dtypes: Annotated[list[Token], AsSet]
    layouts: Annotated[list[Text50], AsSet] | None = None


class SourceCode(Strict):
    content_digest: Digest
    file_name: Text200 | None = None
    size_bytes: Positive | None = None


class Install(Strict):
    kind: Literal["git", "pip", "package", "container", "source"]
    repository: Url | None = None
    commit: Commit | None = None
    package: Text200 | None = None
    version: Text100 | None = None
    command: Text1000 | None = None


class BuildVariant(Strict):
    name: Name
    install: Install
    requirements: dict[Token, Text200] | None = None


class LicenceEvidence(Strict):
    path: Text500
    digest: Digest | None = None


class Licensing(Strict):
    declared: Text200 | None = None
    concluded: Text200 | None = None
    evidence: LicenceEvidence | None = None


class Implementation(Strict):
    project_revision: ProjectRevision
    operation: OperationRef
    callable: EntryPoint
    support: Support
    source: SourceCode | None = None
    build_variants: list[BuildVariant] | None = None
    licensing: Licensing


class ImplementationRevision(Envelope):
    kind: Literal["ImplementationRevision"]
    spec: Implementation
