from pydantic import Field

from kernelfeed.manifests.fields import Slug, Text200, Text500, Text2000, Url
from kernelfeed.models.base import Model


class Credit(Model):
    """Who published a source's runs, and on what terms."""

    source: Slug
    name: Text200
    attribution: Text500 | None = Field(None, description="The words that the source asks for.")
    url: Url | None = None
    licence: Text500 | None = None
    licence_url: Url | None = None
    terms: Text2000 | None = None

    def notice(self) -> str:
        """What goes with a copy of the source's code."""
        licence = self.licence and f"Licence: {self.licence}"
        parts = (self.attribution or self.name, self.url, licence, self.licence_url, self.terms)
        return "".join(f"{part}\n" for part in parts if part)
