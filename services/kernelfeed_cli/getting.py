"""`kernelfeed get`: a run's code and its problem, as a folder that `bench` runs."""

import shutil
from pathlib import Path
from shlex import quote

from kernelfeed import Client
from kernelfeed.display import finding
from kernelfeed.errors import ConflictError, InvalidError, KernelfeedError
from kernelfeed.problems import saving
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.folder import stem_of
from kernelfeed.problems.folders import solutions_in
from kernelfeed.problems.runnable import check_runnable
from kernelfeed.text import printable_lines
from kernelfeed_cli.views.terminal import print_json, say, warn


def get(reference: str, folder: Path | None, *, as_json: bool) -> None:
    with Client() as client:
        bundle = client.bundle(reference)
        notice = printable_lines(_notice(client, reference, bundle))
    folder = folder or Path(saving.folder_name(bundle))
    files = saving.files_of(bundle.model_copy(update={"notice": notice}))
    _write(folder, files)
    if obstacle := _obstacle(bundle):
        warn(f"`bench` cannot run it. {obstacle}")
    if as_json:
        return print_json({"folder": str(folder), "files": sorted(files), "notice": notice})
    for line in notice.splitlines():
        say(line, "dim")
    say(f"Saved in {folder}: {', '.join(sorted(files))}")
    if obstacle:
        return None
    say("It is someone else's code. `bench` runs it in a sandbox, here against yours:")
    original = stem_of(next(iter(solutions_in(folder)), Path("solution")))
    say(f"  kernelfeed bench {quote(str(folder))} --solution YOURS --baseline {quote(original)}")


def _obstacle(bundle: Bundle) -> str | None:
    """Code that needs eight GPUs can still be read."""
    try:
        check_runnable(bundle)
    except InvalidError as error:
        return str(error)
    return None


def _notice(client: Client, reference: str, bundle: Bundle) -> str:
    """Whose code it is, and on what terms."""
    solution = bundle.solution
    lines = [f"{solution.name}, by {solution.author}"]
    if reference.startswith("rerun:"):
        lines += [f"{client.url}/reruns/{reference.removeprefix('rerun:')}", bundle.notice]
    else:
        digest = client.run(reference).digest
        found = client.find(digest)
        licence = found.answers[0].code.licence
        lines.append(f"{client.url}/runs/{digest.removeprefix('sha256:')}")
        lines.append(f"Licence: {licence}" if licence else finding.NO_LICENCE)
        known = (c for c in found.credits if c.attribution or c.url or c.licence or c.terms)
        lines.append(bundle.notice or "".join(credit.notice() for credit in known))
    return "".join(f"{line.strip()}\n" for line in lines if line)


def _write(folder: Path, files: dict[str, bytes]) -> None:
    try:
        if (existed := folder.exists()) and (folder.is_file() or any(folder.iterdir())):
            raise ConflictError(
                "FOLDER_IN_USE",
                f"{folder} is there already, and nothing is overwritten. Name a new folder: "
                "kernelfeed get RUN FOLDER",
            )
    except OSError as error:
        raise _not_written(folder, error) from None
    try:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("xb") as file:
                file.write(content)
    except OSError as error:
        if not existed:
            shutil.rmtree(folder, ignore_errors=True)
        raise _not_written(folder, error) from None


def _not_written(folder: Path, error: OSError) -> KernelfeedError:
    return KernelfeedError("NOT_WRITTEN", f"{folder} was not written: {error.strerror}.")
