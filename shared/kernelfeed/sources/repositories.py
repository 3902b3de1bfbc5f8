"""Sources that are repositories, on GitHub or Hugging Face: ask first whether anything changed."""

import re
from collections.abc import AsyncIterator
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from pydantic import Field, SecretStr

from kernelfeed.sources.files import RemoteFiles
from kernelfeed.sources.items import (
    Changed,
    Complete,
    Failure,
    Records,
    Revision,
    ScrapeItem,
    Withheld,
)
from kernelfeed.sources.shapes import MisshapenError, field_of, json_in, object_in, require_keys
from kernelfeed.sources.source import BaseUrl, Fetch, SourceSettings

HUB, GITHUB_FILES = "https://huggingface.co", "https://raw.githubusercontent.com"
# It allows 3,000 files in five minutes, and two sources may be reading it.
HUB_PACE = {"huggingface.co": 0.2}
# GitHub answers 60 times an hour without a token, and two sources ask.
GITHUB_REST = 150


class GitHubSettings(SourceSettings):
    url: BaseUrl = Field("https://api.github.com", description="The base of GitHub's API.")
    token: SecretStr | None = Field(
        None, description="A GitHub token, for a higher rate limit. Only that origin gets it."
    )
    files_url: BaseUrl = Field(GITHUB_FILES, description="Where GitHub serves files.")


class HubRevision(NamedTuple):
    sha: str
    paths: list[str]


async def latest_commit(asked: Fetch[Any], repository: str, path: str) -> str:
    """The last that changed `path`."""
    query = urlencode({"path": path, "per_page": 1}, safe="/")
    return await asked.http.read(f"{asked.url}/repos/{repository}/commits?{query}", _first_commit)


def github_files(asked: Fetch[Any], repository: str, commit: str) -> RemoteFiles:
    return RemoteFiles(asked.http, f"{asked.url_of('files_url')}/{repository}/{commit}")


async def hub_dataset(
    asked: Fetch[Any], hub: str, name: str, branch: str | None = None
) -> tuple[HubRevision, RemoteFiles]:
    revision = f"/revision/{quote(branch, safe='')}" if branch else ""
    found = await asked.http.read(f"{hub}/api/datasets/{name}{revision}", _hub_revision)
    return found, RemoteFiles(asked.http, f"{hub}/datasets/{name}/resolve/{found.sha}")


async def unless_unchanged(
    asked: Fetch[Any], part: str, revision: str, items: AsyncIterator[ScrapeItem]
) -> AsyncIterator[ScrapeItem]:
    """The items of one part of a source, unless that revision of it was read whole before."""
    revision = f"{asked.url} {revision}"
    if (known := asked.revisions.get(part)) and known.name == revision:
        yield Withheld(known.records)
        return
    # The repository may be reset to the old one, after only a part of this one was read.
    yield Changed(part)
    records, listings, whole = 0, [], asked.only is None
    async for item in items:
        match item:
            case Records():
                records += len(item.records) * item.counted
            case Complete():
                listings.append(item.listing)
            case Failure():
                whole = False
        yield item
    if whole:
        yield Revision(part, revision, records, listings)


def _first_commit(body: bytes) -> str:
    commits = json_in(body)
    if not isinstance(commits, list) or not commits:
        raise MisshapenError("it lists no commit")
    require_keys(commits[:1], ["sha"], "the commits")
    return _sha(commits[0]["sha"])


def _hub_revision(body: bytes) -> HubRevision:
    document = object_in(body)
    siblings = field_of(document, "siblings", list, "")
    if not siblings:
        raise MisshapenError("it lists no file")
    if not all(isinstance(s, dict) and isinstance(s.get("rfilename"), str) for s in siblings):
        raise MisshapenError('a file of siblings has no "rfilename"; it may have been renamed')
    # A path goes into a URL, which it must not lead out of the repository.
    paths = (s["rfilename"] for s in siblings)
    inside = [path for path in paths if path.isprintable() and ".." not in path.split("/")]
    return HubRevision(_sha(field_of(document, "sha", str, "")), sorted(inside))


def _sha(given: Any) -> str:
    if not (isinstance(given, str) and re.fullmatch("[0-9a-f]{40}", given)):
        raise MisshapenError("its sha is not 40 hex digits")
    return given
