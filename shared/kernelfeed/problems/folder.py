"""A problem's folder, as the formats' loaders read it."""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from kernelfeed.errors import InvalidError, TooLargeError
from kernelfeed.files.documents import Fault, data_suffix, read_documents
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.problems import plain_files
from kernelfeed.problems.definition import Json
from kernelfeed.problems.overrides import Overrides, set_axes
from kernelfeed.problems.runnable import MAX_SOURCES
from kernelfeed.problems.source_files import (
    fill_sources,
    leaves_its_folder,
    resolved,
    sources_on_disk,
    text_of,
)
from kernelfeed.problems.stored_inputs import MAX_STORED_BYTES
from kernelfeed.reruns.requests import check_size
from kernelfeed.text import clip


@dataclass(frozen=True)
class Folder:
    """What a format's loader reads through. Whatever is amiss raises `InvalidError`."""

    path: Path
    # Set if the user named a file in it.
    file: Path | None = None
    overrides: Overrides = field(default_factory=dict)

    @classmethod
    def at(cls, place: Path, overrides: Overrides) -> "Folder":
        if not place.exists():
            raise invalid(f"{place} does not exist")
        return (
            cls(place, None, overrides) if place.is_dir() else cls(place.parent, place, overrides)
        )

    def whole(self) -> "Folder":
        return replace(self, file=None)

    def starting(self, word: str) -> list[Path]:
        files = _data_files(self.path.glob("*"))
        return [file for file in files if file.name.lower().startswith(word)]

    def under(self, folder: str, stem: str | None = None) -> list[Path]:
        files = _data_files((self.path / folder).rglob("*"))
        return [file for file in files if stem in (None, stem_of(file))]

    def only(self, usual: str) -> Path:
        """The file of that name, or the one whose name starts like it."""
        files = self.starting(usual.partition(".")[0])
        named = [file for file in files if file.name.lower() == usual] or files
        if len(named) != 1:
            raise self.invalid(f"needs one {usual}, and has {len(named) or 'none'}")
        return named[0]

    def defining(self, name: str) -> list[Path]:
        """The files of code in it that define this function or class."""
        return [file for file, names in self._defined.items() if name in names]

    def plain_solutions(self, described: Iterable[Path]) -> list[Path]:
        """Its files with a `run`, but for the reference and these solutions' sources."""
        code = [file for file in self.defining("run") if file.name != "reference.py"]
        named = {name for file in described for name in _sources_named(file)} if code else set()
        return [file for file in code if file.name not in named]

    @cached_property
    def _defined(self) -> dict[Path, set[str]]:
        found = {}
        for file in sorted(self.path.glob("[!.]*")):
            if is_code(file) and file.is_file():
                try:
                    found[file] = plain_files.defined_names(file.name, self.text(file))
                except (InvalidError, TooLargeError):
                    if file == self.file:
                        raise
        return found

    def inside(self, name: str, *, levels_shared: int = 0) -> Path:
        """A file that the problem names. Only Python may come from the folders above it."""
        home = self.path.resolve()
        shared = home.joinpath(*[".."] * levels_shared).resolve()
        file = resolved(home, name)
        if file is None:
            raise self.invalid(f"names the file {clip(name, 100)}, which does not exist")
        if not file.is_relative_to(shared if file.suffix == ".py" else home):
            raise self.invalid(f"names the file {clip(name, 100)}, which is outside its tree")
        return file

    def text(self, file: Path) -> str:
        try:
            return text_of(file, file.name, check_size)
        except ValueError as error:
            raise invalid(f"{file.parent}/{error}") from None

    def code(self, entry: Path) -> dict[str, str]:
        """A file's text, and then that of the files beside it which it imports or includes."""
        home, texts = entry.parent.resolve(), {entry.name: self.text(entry)}
        pending = [entry.name]
        while pending and len(texts) <= MAX_SOURCES:
            path = pending.pop(0)
            for named in plain_files.named_files(path, texts[path]):
                for file in (resolved(home / Path(path).parent, named), resolved(home, named)):
                    name = str(file.relative_to(home)) if file and home in file.parents else None
                    if file and name and name not in texts:
                        texts[name] = self.text(file)
                        pending.append(name)
            check_size(sum(map(len, texts.values())))
        return texts

    def document(self, file: Path) -> Json:
        return _one(file)

    def workloads(self, files: Iterable[Path]) -> list[Json]:
        """A line may wrap its workload in a trace."""
        lines = (line for file in files for line in _objects(file))
        return [
            each["workload"] if isinstance(each.get("workload"), dict) else each for each in lines
        ]

    def definition_bundle(self, definition: Json, workloads: list[Json], solution: Path) -> Json:
        """For the formats that declare their tensors."""
        bundle = {
            "definition": definition,
            "workloads": workloads,
            "solution": self.solution_of(definition, solution),
        }
        files = self._stored_files(definition, workloads)
        bundle = bundle | {"files": files} if files else bundle
        return set_axes(bundle, self.overrides) if self.overrides else bundle

    def solution_of(self, definition: Json, file: Path) -> Json:
        if not is_code(file):
            return _solution(file)
        inputs = definition.get("inputs")
        count = len(inputs) if isinstance(inputs, dict) else 0
        name = str(definition.get("name"))
        return plain_files.solution(file.stem, name, self.code(file), "run", inputs=count)

    def _stored_files(self, definition: Json, workloads: list[Json]) -> dict[str, str]:
        """In base64, by digest. Each stored input is given its file's."""
        files: dict[str, str] = {}
        digests: dict[Path, str] = {}
        size = 0
        for given in _stored_inputs(definition, workloads):
            # One that is missing is refused later, unless its case is left out by then.
            if (file := self._stored_file(given["path"])) is None:
                continue
            if file not in digests:
                if (size := size + file.stat().st_size) > MAX_STORED_BYTES:
                    most = f"A bundle's stored inputs are at most {MAX_STORED_BYTES >> 20} MiB."
                    raise TooLargeError("TOO_LARGE", most)
                try:
                    content = file.read_bytes()
                except OSError as error:
                    raise invalid(f"{file} cannot be read ({error.strerror})") from None
                digests[file] = digest_bytes(content)
                files[digests[file]] = base64.b64encode(content).decode()
            given["digest"] = digests[file]
        return files

    def _stored_file(self, name: str) -> Path | None:
        """As SOL-ExecBench does, leading folders are dropped until the rest is found."""
        parts = PurePosixPath(name).parts
        if ".." in parts:
            raise self.invalid(f"names the file {clip(name, 100)}, which is outside its tree")
        tails = ("/".join(parts[start:]) for start in range(name.startswith("/"), len(parts)))
        return next((self.inside(tail) for tail in tails if resolved(self.path, tail)), None)

    def invalid(self, predicate: str) -> InvalidError:
        return invalid(f"{self.path} {predicate}")


def is_code(file: Path) -> bool:
    return file.suffix in plain_files.CODE_SUFFIXES


def _sources_named(solution: Path) -> list[str]:
    try:
        return [PurePosixPath(source["path"]).name for source in _one(solution)["sources"]]
    except (InvalidError, KeyError, TypeError):
        # Its fault is named when it is chosen.
        return []


def _stored_inputs(definition: Json, workloads: list[Json]) -> Iterator[Json]:
    declared = definition.get("inputs")
    for inputs in (workload.get("inputs") for workload in workloads):
        if isinstance(inputs, dict) and isinstance(declared, dict):
            for name, given in inputs.items():
                match given:
                    case {"type": "safetensors", "path": str()} if name in declared:
                        yield given


def _solution(file: Path) -> Json:
    solution = _one(file)
    on_disk = sources_on_disk(solution, file.parent)
    for source in on_disk:
        source["content"] = ""
    # The others are never read. Submitting refuses them by their paths, as for the other ways in.
    inside = [source for source in on_disk if not leaves_its_folder(source["path"])]
    try:
        fill_sources(inside, file.parent, check_size)
    except ValueError as error:
        raise invalid(f"{file}: {error}") from None
    return solution


def _one(file: Path) -> Json:
    found = list(_objects(file))
    if len(found) != 1:
        raise invalid(f"{file} should hold one JSON object, and holds {len(found)}")
    return found[0]


def _objects(file: Path) -> Iterator[Json]:
    size = 0
    for document in read_documents(file):
        if isinstance(document, Fault):
            raise invalid(f"{file}, line {document.line}: {document.cause}")
        if not isinstance(document.value, dict):
            raise invalid(f"{file}, line {document.line}: it is not a JSON object")
        check_size(size := size + len(document.text))
        yield document.value


def _data_files(paths: Iterable[Path]) -> list[Path]:
    return sorted(p for p in paths if data_suffix(p) and p.name[0] != "." and p.is_file())


def stem_of(file: Path) -> str:
    suffix = data_suffix(file)
    if suffix:
        return file.name[: file.name.lower().rindex(suffix)]
    return file.stem if is_code(file) else file.name


def invalid(cause: str) -> InvalidError:
    return InvalidError("INVALID_BUNDLE", f"{cause}.")
