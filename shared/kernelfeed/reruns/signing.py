"""Runners' Ed25519 signatures. A public key is written as 64 hex digits."""

import base64
import re
from contextlib import suppress

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from pydantic import Field

from kernelfeed.errors import UsageError
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.models.base import Model

# Keeps a signature that the key made for anything else from counting here.
_CONTEXT = b"kernelfeed.report.v1\n"


class Signed(Model):
    """The signature covers the payload's very bytes, so nothing has to be made canonical."""

    payload: str = Field(description="JSON.")
    public_key: str = Field(pattern=r"^[0-9a-f]{64}$")
    signature: str = Field(description="Base64.")
    redacted: "Signed | None" = Field(
        None, description="A result again, without what its kernel printed, for an export to hold."
    )

    @property
    def digest(self) -> str:
        return digest_bytes(self.payload.encode())

    def is_intact(self) -> bool:
        try:
            Ed25519PublicKey.from_public_bytes(bytes.fromhex(self.public_key)).verify(
                base64.b64decode(self.signature, validate=True), _CONTEXT + self.payload.encode()
            )
        except (InvalidSignature, ValueError):
            return False
        copy = self.redacted
        return copy is None or (copy.public_key == self.public_key and copy.is_intact())


def sign(key: Ed25519PrivateKey, message: Model, redacted: Model | None = None) -> Signed:
    payload = message.model_dump_json()
    signature = base64.b64encode(key.sign(_CONTEXT + payload.encode())).decode()
    copy = sign(key, redacted) if redacted else None
    return Signed(payload=payload, public_key=public_half(key), signature=signature, redacted=copy)


def public_half(key: Ed25519PrivateKey) -> str:
    return key.public_key().public_bytes_raw().hex()


def read_public_key(text: str) -> str:
    """From hex digits, or from PEM as `openssl pkey -pubout` writes it."""
    if re.fullmatch(r"[0-9a-fA-F]{64}", text := text.strip()):
        return text.lower()
    with suppress(ValueError, UnsupportedAlgorithm):
        if isinstance(key := load_pem_public_key(text.encode()), Ed25519PublicKey):
            return key.public_bytes_raw().hex()
    raise UsageError(
        "BAD_PUBLIC_KEY",
        "A public key is the 64 hex digits that `kernelfeed runners keygen FILE` prints.",
    )
