from typing import Annotated

from pydantic import Field, IPvAnyNetwork

from kernelfeed.infra.settings import CommaSeparated, Settings


class GuardSettings(Settings):
    webhook_allow: Annotated[list[IPvAnyNetwork], CommaSeparated] = Field(
        [], description="Addresses or networks that webhooks may go to although they are private."
    )
