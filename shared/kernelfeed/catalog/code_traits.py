"""What an implementation says of its code, as the short strings that `runs.code_traits` holds."""

from collections.abc import Mapping
from typing import Any

from kernelfeed.text import storable

SOURCE, INSTALL, PINNED = "source", "install", "pinned"
LANGUAGE, LICENCE = "language:", "licence:"


def code_traits(spec: Mapping[str, Any]) -> list[str] | None:
    """`spec` is an `ImplementationRevision`'s, as JSON."""
    language, licence = spec["callable"]["language"], licence_of(spec)
    traits = [SOURCE] if "source" in spec or "repository" in spec["projectRevision"] else []
    if language != "unknown":
        traits.append(LANGUAGE + language)
    if licence is not None:
        traits.append(LICENCE + storable(licence.lower()))
    if install := install_of(spec):
        traits += [INSTALL, PINNED] if is_pinned(install) else [INSTALL]
    return traits or None


def licence_of(spec: Mapping[str, Any]) -> str | None:
    licence: str | None = spec["licensing"].get("concluded", spec["licensing"].get("declared"))
    return licence


def install_of(spec: Mapping[str, Any]) -> Mapping[str, str] | None:
    """The recipe that has a command, and is pinned to the measured version if any is."""
    recipes = (variant["install"] for variant in spec.get("buildVariants", ()))
    return max((each for each in recipes if "command" in each), key=is_pinned, default=None)


def is_pinned(install: Mapping[str, str]) -> bool:
    return "commit" in install or "version" in install
