"""What readers say about a run: attestations are public, and reports go to the maintainers."""

from datetime import datetime
from typing import Annotated, Literal
from urllib.parse import urlsplit
from uuid import UUID

from pydantic import AfterValidator, ConfigDict, Field

from kernelfeed.manifests.fields import MAX_INTEGER, Duration, Url
from kernelfeed.models.base import Model
from kernelfeed.text import storable

MAX_NAME, MAX_BODY = 100, 4000

AttestationType = Literal["reproduced", "not_reproduced", "note"]
ReportReason = Literal["wrong_result", "gaming", "attribution", "duplicate", "other"]


def _unmistakable(url: str) -> str:
    # Browsers and `urlsplit` disagree on the host of a URL with a backslash.
    if "@" in urlsplit(url).netloc or "\\" in url or " " in url:
        raise ValueError("a link cannot hold a user name, a backslash or a space")
    return url


_Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME), AfterValidator(storable)]
_Body = Annotated[str, Field(min_length=1, max_length=MAX_BODY), AfterValidator(storable)]
_Link = Annotated[Url, AfterValidator(_unmistakable)]
_Time = Annotated[Duration, Field(gt=0, le=MAX_INTEGER)]


class _Submission(Model):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, defer_build=False)

    body: _Body
    evidence_url: _Link | None = Field(None, description="An https link to logs or code.")


class AttestationRequest(_Submission):
    type: AttestationType = "note"
    author: _Name | None = Field(None, description="The key's name, if left out.")
    measured_ns: _Time | None = Field(None, description="Nanoseconds, or text such as `7.8 us`.")
    hardware: _Name | None = None


class ReportRequest(_Submission):
    reason: ReportReason = "other"
    contact: _Name | None = Field(None, description="Shown to maintainers only.")


class Attestation(Model):
    """A reader's word. It never changes the run's evidence level."""

    id: UUID
    run_id: UUID
    type: AttestationType
    author: str = Field(description="As its writer gave it; nobody has checked it.")
    body: str
    evidence_url: str | None
    measured_ns: int | None
    hardware: str | None
    created_at: datetime


class Report(Model):
    id: UUID
    run_id: UUID
    reason: ReportReason
    body: str
    evidence_url: str | None
    contact: str | None
    created_at: datetime
