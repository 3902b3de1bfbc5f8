"""Encryption of webhooks' URLs and secrets, so that the database and its backups give none away."""

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from kernelfeed.errors import ConflictError, UsageError
from kernelfeed.infra.database import Connection, load_queries
from kernelfeed.infra.settings import Settings

SQL = load_queries(__file__)


class OtherKeyError(ConflictError):
    def __init__(self) -> None:
        super().__init__(
            "OTHER_ENCRYPTION_KEY",
            "Its URL and secret were encrypted with a key that this deployment lacks. It goes on "
            "once the operator puts that key back.",
        )


def new_key() -> str:
    return Fernet.generate_key().decode()


class Encryption:
    """The first key encrypts, and any of them decrypts."""

    def __init__(self, settings: Settings) -> None:
        try:
            keys = [Fernet(key.strip()) for key in settings.require_encryption_key().split(",")]
        except ValueError:
            raise UsageError(
                "BAD_SETTING",
                "KERNELFEED_ENCRYPTION_KEY: expected 32 bytes in base64, as from "
                "`openssl rand -base64 32`.",
            ) from None
        self._keys = MultiFernet(keys)

    def encrypt(self, text: str) -> bytes:
        return self._keys.encrypt(text.encode())

    def decrypt(self, token: bytes) -> str:
        try:
            return self._keys.decrypt(token).decode()
        except InvalidToken:
            raise OtherKeyError from None


async def encrypt_webhooks(transaction: Connection, settings: Settings | None) -> None:
    """Those stored in clear. Their columns are still text, so it shares no prepared query."""
    await transaction.execute("LOCK subscriptions")
    if rows := await transaction.fetch("SELECT id, url, secret, old_secret FROM subscriptions"):
        encryption = Encryption(settings or Settings.load())
        await transaction.executemany(
            "UPDATE subscriptions SET (url, secret, old_secret) = ($2, $3, $4) WHERE id = $1",
            [
                (webhook, *(text and encryption.encrypt(text).decode() for text in texts))
                for webhook, *texts in rows
            ],
        )


async def use_first_key(transaction: Connection, encryption: Encryption) -> int:
    """Encrypt every webhook again, so that later keys can go. Gives the number that no key fits."""
    unreadable = 0
    for webhook, *tokens in await transaction.fetch(SQL["webhook_secrets"]):
        try:
            again = [token and encryption.encrypt(encryption.decrypt(token)) for token in tokens]
        except OtherKeyError:
            unreadable += 1
        else:
            await transaction.execute(SQL["set_webhook_secrets"], webhook, *again)
    return unreadable
