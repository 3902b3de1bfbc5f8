"""GPU MODE's site and then its dataset. Either is read while the other fails."""

from collections.abc import AsyncIterator
from contextlib import ExitStack
from datetime import UTC, datetime
from tempfile import TemporaryFile

from pydantic import Field, SecretStr
from pydantic_settings import SettingsConfigDict

from kernelfeed.sources.files import RemoteFiles
from kernelfeed.sources.gpu_mode import site
from kernelfeed.sources.gpu_mode.boards import Boards
from kernelfeed.sources.gpu_mode.code import PROBLEMS_COMMIT, CodeService, Problems
from kernelfeed.sources.gpu_mode.manifests import DATASET, PROBLEMS
from kernelfeed.sources.items import Failure, Progress, Revision, ScrapeItem
from kernelfeed.sources.repositories import (
    GITHUB_FILES,
    HUB,
    github_files,
    hub_dataset,
    unless_unchanged,
)
from kernelfeed.sources.source import (
    LONGEST_WAIT,
    BaseUrl,
    Fetch,
    GivingUpError,
    SourceSettings,
    UnreadError,
)


class GpuModeSettings(SourceSettings):
    model_config = SettingsConfigDict(env_prefix="KERNELFEED_GPU_MODE_")

    url: BaseUrl = Field("https://www.gpumode.com/api", description="The base of the site's API.")
    hub_url: BaseUrl = Field(HUB, description="The Hugging Face Hub, for the dataset.")
    token: SecretStr | None = Field(
        None, description="A Hugging Face token, for a higher rate limit. Only that origin gets it."
    )
    rows_url: BaseUrl = Field(
        "https://datasets-server.huggingface.co", description="The Hub's service for single rows."
    )
    files_url: BaseUrl = Field(GITHUB_FILES, description="Where GitHub serves the problems' files.")

    @property
    def token_url(self) -> str:
        return self.hub_url


async def fetch(asked: Fetch[GpuModeSettings]) -> AsyncIterator[ScrapeItem]:
    boards, files = Boards(), RemoteFiles(asked.http, asked.url)
    whole = True
    try:
        listed = await files.read(site.SUMMARIES, site.public_boards)
        paths = [f"leaderboard/{n}" for n, name in listed.items() if not boards.is_by_case(name)]
        async for item in site.read(files, paths, boards):
            whole &= not isinstance(item, Failure)
            yield item
    except (UnreadError, GivingUpError) as error:
        whole = False
        yield error.failure
    async for item in _read_dataset(asked, boards):
        # Without the site, the rows of a board that only it describes were passed over.
        if whole or not isinstance(item, Revision):
            yield item


async def _read_dataset(asked: Fetch[GpuModeSettings], boards: Boards) -> AsyncIterator[ScrapeItem]:
    hub = asked.url_of("hub_url")
    revision, files = await hub_dataset(asked, hub, DATASET, "refs/convert/parquet")
    code = CodeService(asked.http, asked.url_of("rows_url"))
    problems = Problems(github_files(asked, PROBLEMS, PROBLEMS_COMMIT), boards)
    if not (by_config := boards.parts(revision.paths)):
        yield Failure(files.base, "it has none of the configs that are known")
    for done, (config, paths) in enumerate(by_config.items()):
        yield Progress(done, len(by_config))
        if asked.only not in (None, config):
            continue
        items = _read_config(files, config, paths, boards, problems, code)
        try:
            # Each by itself, since the Hub may take a quarter of an hour to get one's code ready.
            async for item in unless_unchanged(asked, config, revision.sha, items):
                yield item
        except (UnreadError, GivingUpError) as error:
            yield error.failure
            if error.failure.rest > LONGEST_WAIT:
                return
    for notice in (*code.notices(), *problems.notices()):
        yield notice


async def _read_config(
    files: RemoteFiles,
    config: str,
    paths: list[str],
    boards: Boards,
    problems: Problems,
    code: CodeService,
) -> AsyncIterator[ScrapeItem]:
    from kernelfeed.sources.gpu_mode.dataset import Config
    from kernelfeed.sources.gpu_mode.parquet import RemoteParquetFile

    with ExitStack() as stack:
        scratch = {files.origin(p): stack.enter_context(TemporaryFile(buffering=0)) for p in paths}
        parts = [RemoteParquetFile(file, url, config, files.http) for url, file in scratch.items()]
        async for item in Config(config, parts, boards, datetime.now(UTC), problems, code).read():
            yield item
    for failure in code.awaited(config):
        yield failure
