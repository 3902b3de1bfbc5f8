"""GPU MODE's saved files: the site's responses, the dataset's parts, and the problems."""

from collections.abc import AsyncIterator
from contextlib import ExitStack
from pathlib import Path

from kernelfeed.sources.files import LocalFiles
from kernelfeed.sources.gpu_mode import site
from kernelfeed.sources.gpu_mode.boards import Boards
from kernelfeed.sources.gpu_mode.code import Problems
from kernelfeed.sources.items import Failure, ScrapeItem
from kernelfeed.sources.source import UnreadError


def recognises(path: Path) -> bool:
    files = LocalFiles(path)
    return bool(_shown(files) or ((found := _parquet(files)) and Boards().parts(found)))


async def read(folder: Path, only: str | None) -> AsyncIterator[ScrapeItem]:
    boards, files = Boards(), LocalFiles(folder)
    try:
        async for item in site.read(files, await _public(files), boards):
            yield item
    except UnreadError as error:
        yield error.failure
    problems = Problems(files if (folder / "problems").is_dir() else None, boards)
    for config, paths in boards.parts(_parquet(files)).items():
        try:
            if only in (None, config):
                async for item in _read_config(files, config, paths, boards, problems):
                    yield item
        except UnreadError as error:
            yield error.failure
        except OSError as error:
            yield Failure(files.origin(paths[0]), f"it cannot be read ({error.strerror})")
    for notice in problems.notices():
        yield notice


def _here_or_in(files: LocalFiles, folder: str, pattern: str) -> list[str]:
    return files.matching(pattern) or files.matching(f"{folder}/{pattern}")


def _shown(files: LocalFiles) -> list[str]:
    return _here_or_in(files, "site", "leaderboard/[0-9]*.json*")


def _parquet(files: LocalFiles) -> list[str]:
    return _here_or_in(files, "dataset", "*/*/*.parquet")


async def _public(files: LocalFiles) -> list[str]:
    """A board's own file does not say whether it is public."""
    for summaries in _here_or_in(files, "site", f"{site.SUMMARIES}.json*"):
        public = await files.read(summaries, site.public_boards)
        return [path for path in _shown(files) if Path(path).name.partition(".")[0] in public]
    return _shown(files)


async def _read_config(
    files: LocalFiles, config: str, paths: list[str], boards: Boards, problems: Problems
) -> AsyncIterator[ScrapeItem]:
    from kernelfeed.sources.gpu_mode.dataset import Config
    from kernelfeed.sources.gpu_mode.parquet import ParquetFile

    with ExitStack() as stack:
        opened = {path: stack.enter_context((files.folder / path).open("rb")) for path in paths}
        parts = [ParquetFile(file, files.origin(path), config) for path, file in opened.items()]
        fetched_at = max(map(files.fetched_at, paths))
        async for item in Config(config, parts, boards, fetched_at, problems, None).read():
            yield item
