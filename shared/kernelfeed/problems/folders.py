"""A bundle from files: a problem in any format, or a saved bundle.

It only gathers. Submitting does the judging, so that every way in refuses alike.
"""

from pathlib import Path

from kernelfeed.errors import InvalidError, UsageError
from kernelfeed.files.documents import data_suffix
from kernelfeed.problems import python_source
from kernelfeed.problems.definition import Json
from kernelfeed.problems.folder import Folder, invalid, stem_of
from kernelfeed.problems.formats import FORMATS
from kernelfeed.problems.formats.problem_format import ProblemFormat
from kernelfeed.problems.overrides import Overrides, set_axes

_CHOICES_NAMED = 8


def read_bundle(
    place: Path | None, solution: Path | None = None, overrides: Overrides | None = None
) -> Json:
    """`solution` may be a path, or a name in `place`. Without `place`, it must lie in one."""
    folder = Folder.at(place or _home_of(solution), overrides or {})
    if (problem_format := _format_of(folder)) is None:
        return _saved_bundle(folder, solution)
    chosen = _choose(folder, problem_format, solution)
    return problem_format.load(folder, chosen)


def solutions_in(place: Path) -> list[Path]:
    """The files of a problem's own solutions. A saved bundle has none."""
    folder = Folder.at(place, {})
    problem_format = _format_of(folder)
    return problem_format.solutions(folder) if problem_format else []


def solution_file(place: Path, solution: Path | None) -> Path | None:
    """The one that `read_bundle` reads, unless that is a saved bundle's own."""
    folder = Folder.at(place, {})
    problem_format = _format_of(folder)
    return _choose(folder, problem_format, solution) if problem_format else solution


def _format_of(folder: Folder) -> ProblemFormat | None:
    """None for a file of data, which can only be a saved bundle."""
    if found := next((each for each in FORMATS.values() if each.recognises(folder)), None):
        return found
    if folder.file and data_suffix(folder.file):
        return None
    if folder.file and folder.file.suffix == ".py":
        try:
            python_source.parse(folder.text(folder.file))
        except ValueError as error:
            raise invalid(f"{folder.file} is not Python: {error}") from None
    raise _unknown(folder.file or folder.path)


def _unknown(place: Path) -> InvalidError:
    layouts = "; ".join(f"{each.title}, {each.layout}" for each in FORMATS.values())
    return invalid(
        f"{place} is a problem in no known format. It would have to be: for {layouts}; or a saved "
        "bundle, with a definition, workloads and a solution"
    )


def _saved_bundle(folder: Folder, solution: Path | None) -> Json:
    assert folder.file is not None
    saved = folder.document(folder.file)
    bundle = saved["bundle"] if isinstance(saved.get("bundle"), dict) else saved
    if "workloads" not in bundle:
        if _is_a_problem(folder.whole()):
            raise invalid(f"{folder.file} is not a whole bundle. Name its folder instead")
        raise _unknown(folder.file)
    match bundle:
        case {"definition": {"problem_code": dict()}} if folder.overrides or solution:
            cause = "This saved bundle runs only as it is. Name the problem's own files instead."
            raise UsageError("INVALID_BUNDLE", cause)
        case {"definition": dict(definition)} if solution:
            bundle = bundle | {"solution": folder.solution_of(definition, solution)}
    return set_axes(bundle, folder.overrides) if folder.overrides else bundle


def _is_a_problem(folder: Folder) -> bool:
    return any(each.recognises(folder) for each in FORMATS.values())


def _home_of(solution: Path | None) -> Path:
    if solution and solution.is_file():
        for parent in solution.absolute().parents:
            if _is_a_problem(Folder(parent)):
                return parent
    raise invalid(f"{solution} is not a file beside or below its definition. Give the bundle too")


def _choose(folder: Folder, problem_format: ProblemFormat, wanted: Path | None) -> Path:
    paths = (wanted, folder.path / wanted) if wanted else ()
    if given := next((path for path in paths if path.is_file()), None):
        return given
    solutions = problem_format.solutions(folder)
    names = (
        (stem_of(wanted), f"solution_{stem_of(wanted)}") if wanted else ("solution", "submission")
    )
    matching = [file for file in solutions if stem_of(file) in names]
    if len(fitting := matching or ([] if wanted else solutions)) == 1:
        return fitting[0]
    if not solutions:
        none = f"{folder.file or folder.path} comes with no solution. Name one with --solution"
        raise invalid(f"{wanted} does not exist" if wanted else none)
    choices = ", ".join(file.name for file in solutions[:_CHOICES_NAMED])
    more = ", and more" if len(solutions) > _CHOICES_NAMED else ""
    problem = f"{wanted} is not one of its solutions" if wanted else "It has several solutions"
    raise invalid(f"{problem}. Choose with --solution: {choices}{more}")
