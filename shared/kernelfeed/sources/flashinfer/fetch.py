"""FlashInfer's dataset, from Hugging Face or saved: one definition at a time."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, SecretStr
from pydantic_settings import SettingsConfigDict

from kernelfeed.files.decoding import read_text
from kernelfeed.manifests import present
from kernelfeed.sources.files import Files, LocalFiles
from kernelfeed.sources.flashinfer.mappers import DATASET, FORMAT, SOURCE
from kernelfeed.sources.imports.importer import dig
from kernelfeed.sources.items import Complete, Failure, Progress, Records, ScrapeItem, Withheld
from kernelfeed.sources.messages import Listing, RawRecord
from kernelfeed.sources.repositories import HUB, hub_dataset, unless_unchanged
from kernelfeed.sources.shapes import (
    MisshapenError,
    compact,
    field_of,
    object_in,
    require_keys,
)
from kernelfeed.sources.source import BaseUrl, Fetch, SourceSettings, UnreadError

# One for all files, so that the traces of a file that is deleted are missed.
LISTING = Listing(scope="traces", name="dataset")


class FlashInferSettings(SourceSettings):
    model_config = SettingsConfigDict(env_prefix="KERNELFEED_FLASHINFER_")

    url: BaseUrl = Field(HUB, description="The Hugging Face Hub.")
    token: SecretStr | None = Field(
        None, description="A Hugging Face token, for a higher rate limit. Only that origin gets it."
    )


@dataclass
class _Paths:
    """The files of one definition."""

    definition: str | None = None
    solutions: list[str] = field(default_factory=list)
    traces: list[str] = field(default_factory=list)


class _Line(NamedTuple):
    number: int
    text: str
    # None for what is not a JSON object.
    trace: dict[str, Any] | None


async def fetch(asked: Fetch[FlashInferSettings]) -> AsyncIterator[ScrapeItem]:
    revision, files = await hub_dataset(asked, asked.url, DATASET)
    items = _Dataset(files, revision.paths).read()
    async for item in unless_unchanged(asked, DATASET, revision.sha, items):
        yield item


def recognises(path: Path) -> bool:
    return _tree(path) is not None


def read_saved(path: Path, only: str | None) -> AsyncIterator[ScrapeItem]:
    files = LocalFiles(_tree(path) or path)
    paths = (
        found for top in ("definitions", "solutions", "traces") for found in _under(files, top)
    )
    return _Dataset(files, paths).read()


def _under(files: LocalFiles, top: str) -> list[str]:
    return files.matching(f"{top}/**/*.json*")


def _tree(path: Path) -> Path | None:
    """People's own traces lie in just such a tree, so the Hub's list of files must be with it."""
    for tree in (path.resolve(), path.resolve() / "dataset"):
        if (tree / "traces").is_dir():
            for listed in (tree / "revision.json", tree.parent / "revision.json"):
                with suppress(ValueError):
                    if object_in("".join(read_text(listed)).encode()).get("id") == DATASET:
                        return tree
    return None


class _Dataset:
    def __init__(self, files: Files, paths: Iterable[str]) -> None:
        self._files = files
        self._paths: dict[str, _Paths] = defaultdict(_Paths)
        self._keys: set[str] = set()
        for path in paths:
            match path.split("/"):
                case ["definitions", _, file] if file.endswith(".json"):
                    self._paths[file.removesuffix(".json")].definition = path
                case ["solutions", _, _, definition, file] if file.endswith(".json"):
                    self._paths[definition].solutions.append(path)
                case ["traces", _, _, file] if file.endswith(".jsonl"):
                    self._paths[file.removesuffix(".jsonl")].traces.append(path)

    async def read(self) -> AsyncIterator[ScrapeItem]:
        origin, started, whole = self._files.origin("traces"), datetime.now(UTC), True
        traced = [name for name, paths in self._paths.items() if paths.traces]
        for done, name in enumerate(traced):
            yield Progress(done, len(traced))
            async for item in self._read_definition(name):
                whole &= not isinstance(item, Failure)
                yield item
        if whole and not self._keys:
            yield Failure(origin, "it holds no trace")
        elif whole:
            keys = frozenset(self._keys)
            yield Complete(LISTING, origin, started, keys, dict.fromkeys(keys, 0))

    async def _read_definition(self, name: str) -> AsyncIterator[ScrapeItem]:
        paths, files = self._paths[name], self._files
        # By name alone, a trace could get the code of another definition's solution.
        solutions: dict[str, dict[str, Any]] = defaultdict(dict)
        try:
            definition = (
                await files.read(paths.definition, _definition) if paths.definition else None
            )
            for path in paths.solutions:
                solution = await files.read(path, _solution)
                solutions[solution["name"]][_folder(path)] = solution
        except UnreadError as error:
            # Without its solution a trace would be another run, and supersede the true one.
            yield error.failure
            return
        try:
            everyones = [each for by_folder in solutions.values() for each in by_folder.values()]
            require_keys(everyones, ("spec", "sources"), f"the solutions of {name}")
        except MisshapenError as error:
            yield Failure(files.origin(paths.solutions[0]), str(error))
            return
        for path in paths.traces:
            fetched_at = files.fetched_at(path)
            try:
                lines = await files.read(path, _lines)
            except UnreadError as error:
                yield error.failure
                continue
            by_solution: dict[str, dict[str, RawRecord]] = defaultdict(dict)
            for item in self._sort_lines(name, path, lines, by_solution):
                yield item
            for solution_name, records in by_solution.items():
                if definition is None:
                    yield Withheld(len(records), "MISSING_DEFINITION")
                    continue
                context = _context(definition, solutions[solution_name], _folder(path))
                origin = files.origin(path)
                yield Records(FORMAT, LISTING, origin, fetched_at, context, list(records.values()))

    def _sort_lines(
        self, name: str, path: str, lines: list[_Line], into: dict[str, dict[str, RawRecord]]
    ) -> Iterator[ScrapeItem]:
        for number, text, trace in lines:
            place = f"line {number}"
            if trace is None:
                origin = f"{self._files.origin(path)}, {place}"
                yield Failure(origin, "it is cut off or not a JSON object", text.encode())
            elif "evaluation" in trace and trace["evaluation"] is None:
                yield Withheld(1, "NOT_EVALUATED")
            else:
                self._keys.add(key := _key(trace))
                if trace.get("definition") == name:
                    record = RawRecord(text=text, key=key, place=place)
                    into[str(trace.get("solution"))][key] = record
                else:
                    yield Withheld(1, "OTHER_DEFINITION")


def _folder(path: str) -> str:
    return path.split("/")[1]


def _context(definition: dict[str, Any], by_folder: dict[str, Any], own: str) -> str:
    """Where two authors use one name, and neither is the trace's, its code is not known."""
    folder = next(iter(by_folder)) if len(by_folder) == 1 else own
    shared = present(harness=SOURCE, source=SOURCE, shareCode=True, folder=folder)
    return compact(shared | present(definition=definition, solution=by_folder.get(folder)))


def _definition(body: bytes) -> dict[str, Any]:
    definition = object_in(body)
    for name in ("axes", "inputs", "outputs"):
        field_of(definition, name, dict, "")
    return definition


def _solution(body: bytes) -> dict[str, Any]:
    field_of(solution := object_in(body), "name", str, "")
    return solution


def _lines(body: bytes) -> list[_Line]:
    lines = []
    for number, line in enumerate(body.split(b"\n"), 1):
        if line.strip():
            try:
                trace = object_in(line)
            except MisshapenError:
                trace = None
            lines.append(_Line(number, line.decode("utf-8-sig", "replace").strip(), trace))
    traces = [line.trace for line in lines if line.trace is not None]
    if lines and not traces:
        raise MisshapenError("it is cut off or not JSON lines")
    require_keys(traces, ("definition", "solution", "workload", "evaluation"), "the file")
    evaluations = [trace["evaluation"] for trace in traces if trace.get("evaluation")]
    require_keys(evaluations, ("status", "environment", "timestamp"), "evaluation")
    passed = [each for each in evaluations if dig(each, "status") == "PASSED"]
    require_keys(passed, ["performance"], "evaluation")
    timed = [each["performance"] for each in passed if each.get("performance")]
    require_keys(timed, ["latency_ms"], "evaluation.performance")
    return lines


def _key(trace: dict[str, Any]) -> str:
    """A trace has no id. With the same of these and other figures, it was corrected."""
    facts = [
        *(trace.get("definition"), trace.get("solution")),
        dig(trace, "workload", "uuid") or trace.get("workload"),
        dig(trace, "evaluation", "environment", "hardware"),
        dig(trace, "evaluation", "timestamp"),
    ]
    return blake2b(compact(facts).encode(), digest_size=10).hexdigest()
