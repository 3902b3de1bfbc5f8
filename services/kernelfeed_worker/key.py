"""A runner's private key, as a PEM file."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from kernelfeed.errors import UsageError

_LARGEST_FILE = 16 << 10


def read_key(file: Path) -> Ed25519PrivateKey:
    try:
        with file.open("rb") as stream:
            content = stream.read(_LARGEST_FILE)
    except OSError as error:
        cause = f"{file} cannot be read: {error.strerror}"
        if "PRIVATE KEY" in str(file):
            cause = "was given in place of its file's path"
        raise UsageError("BAD_RUNNER_KEY", f"The runner's key {cause}.") from None
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        if isinstance(key := load_pem_private_key(content, password=None), Ed25519PrivateKey):
            return key
    raise UsageError(
        "BAD_RUNNER_KEY", f"{file} is not an Ed25519 private key in PEM, without a password."
    )


def ensure_key(file: Path) -> Ed25519PrivateKey:
    """The key in `file`, made first if there is none. Of two that race, both get the same."""
    if not file.exists():
        pem = Ed25519PrivateKey.generate().private_bytes(
            Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
        )
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            # Only its owner can read a temporary file, and a link never replaces a file.
            with tempfile.NamedTemporaryFile(dir=file.parent, buffering=0) as temporary:
                temporary.write(pem)
                os.fsync(temporary.fileno())
                with suppress(FileExistsError):
                    os.link(temporary.name, file)
        except OSError as error:
            raise UsageError(
                "BAD_RUNNER_KEY", f"{file} cannot be written: {error.strerror}."
            ) from None
    return read_key(file)
