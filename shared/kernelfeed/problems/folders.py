"""A bundle from files: a problem's folder in any format, or a saved bundle.

It only gathers. Submitting does the judging, so that every way in refuses alike.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from kernelfeed.errors import InvalidError
from kernelfeed.files.decoding import UnreadableError, read_text
from kernelfeed.files.documents import Fault, data_suffix, read_documents
from kernelfeed.files.parsed import encoding_fault
from kernelfeed.problems.formats import FORMATS
from kernelfeed.problems.formats.problem_format import Json
from kernelfeed.reruns.requests import check_size
from kernelfeed.text import clip

_CHOICES_NAMED = 8


def read_bundle(place: Path | None, solution: Path | None = None) -> Json:
    """`solution` may be a path, or a name in `place`. Without `place`, it must lie in one."""
    place = place or _home_of(solution)
    if not place.exists():
        raise _invalid(f"{place} does not exist")
    if not place.is_dir():
        saved = _one(place)
        bundle = saved["bundle"] if isinstance(saved.get("bundle"), dict) else saved
        if "workloads" not in bundle:
            raise _invalid(f"{place} is not a whole bundle. Name its folder instead")
        return bundle | {"solution": _solution(solution)} if solution else bundle
    for problem_format in FORMATS.values():
        if bundle := problem_format.load(Folder(place, solution)):
            return bundle
    raise _invalid(f"{place} holds neither a definition.json nor a definitions folder")


@dataclass(frozen=True)
class Folder:
    """What a format's loader reads through. Whatever is amiss raises `InvalidError`."""

    path: Path
    # The solution that the user named, if any.
    wanted: Path | None = None

    def starting(self, word: str) -> list[Path]:
        files = _data_files(self.path.glob("*"))
        return [file for file in files if file.name.lower().startswith(word)]

    def under(self, folder: str, stem: str | None = None) -> list[Path]:
        files = _data_files((self.path / folder).rglob("*"))
        return [file for file in files if stem in (None, _stem(file))]

    def only(self, usual: str) -> Path:
        """The file of that name, or the one whose name starts like it."""
        files = self.starting(usual.partition(".")[0])
        named = [file for file in files if file.name.lower() == usual] or files
        if len(named) != 1:
            raise _invalid(f"{self.path} needs one {usual}, and has {len(named) or 'none'}")
        return named[0]

    def document(self, file: Path) -> Json:
        return _one(file)

    def workloads(self, files: Iterable[Path]) -> list[Json]:
        """A line may wrap its workload in a trace."""
        lines = (line for file in files for line in _objects(file))
        return [
            each["workload"] if isinstance(each.get("workload"), dict) else each for each in lines
        ]

    def solution(self, among: list[Path]) -> Json:
        return _solution(_choose(self.path, among, self.wanted))

    def lacks(self, folder: str, what: str) -> InvalidError:
        return _invalid(f"{self.path / folder} has no {what}")


def _home_of(solution: Path | None) -> Path:
    for folder in solution.absolute().parents if solution and solution.is_file() else ():
        if (folder / "definitions").is_dir() or Folder(folder).starting("definition"):
            return folder
    raise _invalid(f"{solution} is not a file beside or below its definition. Give the bundle too")


def _choose(place: Path, solutions: list[Path], wanted: Path | None) -> Path:
    if wanted and (given := next((p for p in (wanted, place / wanted) if p.is_file()), None)):
        return given
    names = (_stem(wanted), f"solution_{_stem(wanted)}") if wanted else ("solution",)
    matching = [file for file in solutions if _stem(file) in names]
    if len(fitting := matching or ([] if wanted else solutions)) == 1:
        return fitting[0]
    if not solutions:
        raise _invalid(f"{wanted} does not exist" if wanted else f"{place} holds no solution.json")
    choices = ", ".join(file.name for file in solutions[:_CHOICES_NAMED])
    more = ", and more" if len(solutions) > _CHOICES_NAMED else ""
    problem = f"{wanted} is not one of its solutions" if wanted else "It has several solutions"
    raise _invalid(f"{problem}. Choose with --solution: {choices}{more}")


def _solution(file: Path) -> Json:
    solution = _one(file)
    on_disk = sources_on_disk(solution)
    for source in on_disk:
        source["content"] = ""
    # The others are never read. Submitting refuses them by their paths, as for the other ways in.
    inside = [source for source in on_disk if not leaves_its_folder(source["path"])]
    try:
        fill_sources(inside, file.parent, check_size)
    except ValueError as error:
        raise _invalid(f"{file}: {error}") from None
    return solution


def _one(file: Path) -> Json:
    found = list(_objects(file))
    if len(found) != 1:
        raise _invalid(f"{file} should hold one JSON object, and holds {len(found)}")
    return found[0]


def _objects(file: Path) -> Iterator[Json]:
    size = 0
    for document in read_documents(file):
        if isinstance(document, Fault):
            raise _invalid(f"{file}, line {document.line}: {document.cause}")
        if not isinstance(document.value, dict):
            raise _invalid(f"{file}, line {document.line}: it is not a JSON object")
        check_size(size := size + len(document.text))
        yield document.value


def _data_files(paths: Iterable[Path]) -> list[Path]:
    return sorted(p for p in paths if data_suffix(p) and p.name[0] != "." and p.is_file())


def _stem(file: Path) -> str:
    suffix = data_suffix(file)
    return file.name[: file.name.lower().rindex(suffix)] if suffix else file.name


def _invalid(cause: str) -> InvalidError:
    return InvalidError("INVALID_BUNDLE", f"{cause}.")


def sources_on_disk(solution: dict[str, Any]) -> list[dict[str, Any]]:
    """Those that have a path and no content. What is misshapen is left for validation."""
    sources = solution.get("sources")
    return [
        source
        for source in (sources if isinstance(sources, list) else ())
        if isinstance(source, dict)
        and isinstance(source.get("path"), str)
        and source.get("content") is None
    ]


def leaves_its_folder(name: str) -> bool:
    path = PurePosixPath(name)
    return path.is_absolute() or ".." in path.parts


def fill_sources(
    sources: list[dict[str, Any]], folder: Path, check_size: Callable[[int], None]
) -> None:
    """Gives each its `content`. `check_size` is told how many characters have been read in all.

    Raises `ValueError` with a clause that names the file.
    """
    size = 0
    for source in sources:
        name, pieces = clip(source["path"], 100), []
        try:
            for piece in read_text(_file_of(source["path"], folder)):
                check_size(size := size + len(piece))
                pieces.append(piece)
        except UnreadableError as error:
            raise ValueError(f"{name}: {error}") from None
        source["content"] = "".join(pieces)
        if fault := encoding_fault(source["content"], 1):
            raise ValueError(f"{name}, line {fault.line}: {fault.cause}")


def _file_of(name: str, folder: Path) -> Path:
    try:
        file = (folder / name).resolve()
        inside, found = file.is_relative_to(folder.resolve()), file.is_file()
    except (OSError, ValueError, RuntimeError):
        # A name that is too long or holds NUL, or a link to itself.
        inside, found = True, False
    if not inside:
        raise UnreadableError("it leaves the solution's folder")
    if not found:
        raise UnreadableError("it has no content, and is no file beside the solution")
    return file
