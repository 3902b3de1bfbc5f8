from pydantic import Field

from kernelfeed.infra.settings import Settings


class PageSettings(Settings):
    public_forms: bool = Field(
        True, description="If false, the note and report forms need a key with the attest scope."
    )
    forms_per_address: int = Field(
        10, ge=1, description="Notes and reports that one address may send in an hour, with no key."
    )
    forms_in_all: int = Field(
        200, ge=1, description="Notes and reports that all may send in an hour, with no key."
    )
