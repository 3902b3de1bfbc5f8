"""The definitions and solutions that traces name, which may be in any file of the import."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from kernelfeed.files.documents import Document, data_files, data_suffix, read_documents
from kernelfeed.files.parsed import MAX_JSON_DOCUMENT
from kernelfeed.problems.definition import Definition
from kernelfeed.problems.formats import format_of
from kernelfeed.problems.mapping import operation_manifest
from kernelfeed.problems.solution import Solution
from kernelfeed.problems.source_files import fill_sources, sources_on_disk
from kernelfeed.sources.imports.importer import UnusableError
from kernelfeed.sources.imports.staging import Place, StagingDatabase
from kernelfeed.text import clip

_DEFINITIONS, _SOLUTIONS = "definitions", "solutions"


def is_definition(value: dict[str, Any]) -> bool:
    return "axes" in value and ("outputs" in value or "reference" in value or "op_type" in value)


def is_solution(value: dict[str, Any]) -> bool:
    return "definition" in value and ("spec" in value or "sources" in value)


class KernelFiles:
    def __init__(self, staging: StagingDatabase) -> None:
        self._staging = staging
        self._paths: list[Path] = []
        self._searched: set[Path] = set()

    def add_definition(self, document: Document, path: Path) -> bytes:
        """Gives its operation manifest."""
        definition = Definition.model_validate_json(document.text)
        operation = operation_manifest(definition)
        self._add(_DEFINITIONS, definition.name, path, definition.model_dump(exclude_none=True))
        return operation.body

    def add_solution(self, document: Document, path: Path) -> None:
        given = document.value
        fill_sources(sources_on_disk(given, path.parent), path.parent, _check_size)
        solution = Solution.model_validate_json(orjson.dumps(given))
        found = {
            "solution": solution.model_dump(exclude_none=True),
            "format": format_of(given["spec"]).name,
        }
        self._add(_SOLUTIONS, f"{solution.definition}\n{solution.name}", path, found)

    def definition(self, name: str, trace: Path) -> Any:
        return self._nearest(_DEFINITIONS, name, trace)

    def solution(self, definition: str, name: str, trace: Path) -> tuple[Any, str | None]:
        """It, if it was found, and the name of its format."""
        found = self._nearest(_SOLUTIONS, f"{definition}\n{name}", trace)
        return (found["solution"], found["format"]) if found else (None, None)

    def _add(self, table: str, key: str, path: Path, value: Any) -> None:
        self._paths.append(path)
        self._staging.add(table, key, Place(len(self._paths) - 1, 0), orjson.dumps(value))

    def _nearest(self, table: str, key: str, trace: Path) -> Any:
        """Two folders may each hold their own version under one name."""
        if self._staging.get(table, key) is None:
            self._search_around(trace)
        best: dict[bytes, Path] = {}
        nearest = (-1, -1)
        for row in self._staging.find(table, key):
            path = self._paths[row.place.file]
            if (nearness := _nearness(path, trace)) > nearest:
                best, nearest = {}, nearness
            if nearness == nearest:
                best[row.body] = path
        if len(best) > 1:
            first, second, *_ = ("/".join(path.parts[-2:]) for path in best.values())
            name = clip(key.rpartition("\n")[2], 100)
            cause = f"{first} and {second} are different {table}, both named {name}"
            raise UnusableError("AMBIGUOUS_NAME", cause)
        return orjson.loads(next(iter(best))) if best else None

    def _search_around(self, trace: Path) -> None:
        """A trace that is imported alone still belongs to its problem folder or its dataset."""
        for path in self._neighbours(trace):
            for found in read_documents(path):
                if not isinstance(found, Document) or not isinstance(found.value, dict):
                    break
                with suppress(ValueError, orjson.JSONEncodeError):
                    if is_definition(found.value):
                        self.add_definition(found, path)
                    elif is_solution(found.value):
                        self.add_solution(found, path)

    def _neighbours(self, trace: Path) -> Iterator[Path]:
        datasets = [folder.parent for folder in trace.parents if folder.name == "traces"]
        trees = [root / name for root in datasets for name in (_DEFINITIONS, _SOLUTIONS)]
        for folder in (*trace.parents[:2], *trees):
            if folder in self._searched:
                continue
            self._searched.add(folder)
            if folder in trees:
                yield from data_files(folder, lambda _: None)
            elif folder == trace.parent or (folder / "definition.json").is_file():
                yield from _problem_files(folder)


def _problem_files(folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        for path in sorted(folder.iterdir()):
            named = path.name.lower().startswith(("definition", "solution"))
            if named and data_suffix(path) and path.is_file():
                yield path


def _nearness(path: Path, trace: Path) -> tuple[int, int]:
    shared = Path(os.path.commonpath([path.parent, trace.parent]))
    names = set(path.parent.parts) & set(trace.parent.parts)
    return len(shared.parts) * 2 + (shared == path.parent), len(names)


def _check_size(characters: int) -> None:
    if characters > MAX_JSON_DOCUMENT:
        raise ValueError(f"its source files hold more than {MAX_JSON_DOCUMENT:,} characters")
