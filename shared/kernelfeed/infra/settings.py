"""Settings: `KERNELFEED_*` variables, then the `connection.env` that `kernelfeed up` writes.

A secret may instead be in the file that its variable names, with `_FILE` added.
"""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from dotenv import dotenv_values
from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from kernelfeed.errors import UsageError

PREFIX = "KERNELFEED_"
CONNECTION_FILE = "connection.env"
_LONGEST_SECRET = 16 << 10


def data_dir() -> Path:
    chosen = os.environ.get(f"{PREFIX}DATA_DIR")
    return Path(chosen).expanduser().absolute() if chosen else user_data_path("kernelfeed")


def is_url(text: str, *schemes: str) -> bool:
    try:
        parts = urlsplit(text)
        valid = parts.scheme in schemes and parts.port != 0
    except ValueError:
        return False
    return valid and (bool(parts.hostname) or not parts.scheme.startswith("http"))


def same_origin(url: str, other: str) -> bool:
    """Whether a credential that was given for one may be sent to the other."""

    def origin(text: str) -> tuple[str, str | None, int]:
        parts = urlsplit(text)
        return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)

    return all(is_url(text, "http", "https") for text in (url, other)) and (
        origin(url) == origin(other)
    )


def same_database(url: str, other: str) -> bool:
    first, second = (urlsplit(text) for text in (url, other))
    return all(getattr(first, n) == getattr(second, n) for n in ("hostname", "port", "path"))


def url_of(*schemes: str) -> AfterValidator:
    def check(value: str | SecretStr) -> str | SecretStr:
        text = value if isinstance(value, str) else value.get_secret_value()
        if not is_url(text, *schemes):
            raise ValueError(f"expected a URL such as {schemes[0]}://host:port")
        ats = urlsplit(text).netloc.count("@")
        if ats and isinstance(value, str):
            raise ValueError("this URL is shown to others, so it cannot hold a user or a password")
        # asyncpg would take the rest of the password for a host, and look it up.
        if ats > 1 and text.startswith("postgres"):
            raise ValueError("an @ in the password must be written as %40")
        return value

    return AfterValidator(check)


def sendable(key: SecretStr) -> SecretStr:
    """httpx quotes a header that it cannot send."""
    text = key.get_secret_value().strip()
    if not (text.isascii() and text.isprintable()):
        raise ValueError("an API key is one line of ASCII")
    return SecretStr(text)


def _split_commas(value: object) -> object:
    return [s.strip() for s in value.split(",") if s.strip()] if isinstance(value, str) else value


CommaSeparated = BeforeValidator(_split_commas)
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Port = Annotated[int, Field(ge=1, le=65535)]


class Variables(BaseSettings):
    """Fields that come from the environment. A wrong one is a `UsageError` with its name."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, extra="ignore", enable_decoding=False
    )

    @classmethod
    def load(cls) -> Self:
        return cls._validated()

    @classmethod
    def variable(cls, field: str) -> str:
        return cls.model_config["env_prefix"] + field.upper()

    @classmethod
    def secrets(cls) -> list[str]:
        return [n for n, field in cls.model_fields.items() if "SecretStr" in str(field.annotation)]

    @classmethod
    def _validated(cls, **given: Any) -> Self:
        filed = {name: found for name in cls.secrets() if (found := _from_file(cls.variable(name)))}
        given = filed | given
        try:
            return cls(**given)
        except ValidationError as error:
            faults = (
                f"{cls.variable(str(fault['loc'][0]))}: "
                + fault["msg"].removeprefix("Value error, ")
                for fault in error.errors()
            )
            raise UsageError("BAD_SETTING", "; ".join(faults) + ".") from None
        except SettingsError as error:
            raise UsageError("BAD_SETTING", f"{error}.") from None


class Settings(Variables):
    """What every process shares. A service's own settings are a subclass, beside its code."""

    url: Annotated[str, url_of("http", "https")] = Field(
        "http://127.0.0.1:8000", description="Where the API is reached, by commands and in links."
    )
    api_key: Annotated[SecretStr, AfterValidator(sendable)] | None = Field(
        None, description="The key that commands send to the API."
    )
    database_url: Annotated[SecretStr, url_of("postgresql", "postgres")] | None = Field(
        None, description="Postgres 15 or newer."
    )
    owner_database_url: Annotated[SecretStr, url_of("postgresql", "postgres")] | None = Field(
        None,
        description="The same database as its owner, for `setup`, `migrate` and `up`. They then "
        "make the role in `KERNELFEED_DATABASE_URL`, which may only read and write rows.",
    )
    encryption_key: SecretStr | None = Field(
        None,
        description="Encrypts webhooks' URLs and secrets in Postgres: 32 bytes in base64, which "
        "the api and the notifier need. Earlier keys may follow it.",
    )
    redis_url: Annotated[SecretStr, url_of("redis", "rediss", "unix")] | None = Field(
        None, description="Redis or Valkey 7 or newer."
    )
    host: str = Field("127.0.0.1", description="The address that a service listens on.")
    probe_port: Port | None = Field(
        None, description="Where `serve` answers `/healthz`, `/readyz` and `/metrics`."
    )
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)
    ] = Field("info", description="The least serious message that is logged.")
    log_format: Literal["json", "text"] = Field("json", description="How logs are written.")
    reclaim_after: Seconds = Field(
        10, description="Seconds without a heartbeat after which a message moves to another copy."
    )
    sweep_interval: Seconds = Field(
        3, description="Seconds between looks at Postgres for work that no message announced."
    )
    stream_max_bytes: int = Field(
        4 << 20, gt=0, description="Size of an internal stream at which its producers wait."
    )

    @classmethod
    def load(cls, *, connection_file: bool = True) -> Self:
        given, file = cls._validated(), data_dir() / CONNECTION_FILE
        if not (connection_file and os.access(file, os.R_OK)):
            return given
        saved, own = dotenv_values(file), []
        # What was saved with a URL is for that URL alone.
        saved_url = saved.get(cls.variable("url")) or ""
        if "url" in given.model_fields_set and not same_origin(given.url, saved_url):
            own += ["api_key"]
        saved_database = saved.get(cls.variable("database_url")) or ""
        if given.database_url and not same_database(given.require_database_url(), saved_database):
            own += ["owner_database_url", "encryption_key"]
        return cls._validated(_env_file=file, **{name: getattr(given, name) for name in own})

    def require_database_url(self) -> str:
        return self._required(
            self.database_url, "DATABASE_URL", "a URL such as postgresql://user:password@host/name"
        )

    def require_redis_url(self) -> str:
        return self._required(
            self.redis_url, "REDIS_URL", "a URL such as redis://user:password@host:6379"
        )

    def require_encryption_key(self) -> str:
        return self._required(
            self.encryption_key, "ENCRYPTION_KEY", "what `openssl rand -base64 32` prints"
        )

    def _required(self, secret: SecretStr | None, name: str, wanted: str) -> str:
        if secret is not None:
            return secret.get_secret_value()
        otherwise = f"start `kernelfeed up`, which writes it to {data_dir() / CONNECTION_FILE}"
        if self.api_key:
            otherwise = "run this where Kernelfeed is deployed: an api key is not enough for it"
        raise UsageError(
            "MISSING_SETTING", f"{PREFIX}{name} is not set. Set it to {wanted}, or {otherwise}."
        )


def _from_file(name: str) -> str | None:
    if os.environ.get(name) or not (path := os.environ.get(f"{name}_FILE")):
        return None
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            secret = file.read(_LONGEST_SECRET + 1).strip()
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        # The path is not quoted, since it may be the secret itself, in the wrong variable.
        raise UsageError("BAD_SETTING", f"{name}_FILE: its file cannot be read: {cause}.") from None
    if len(secret.splitlines()) != 1 or len(secret) > _LONGEST_SECRET:
        raise UsageError("BAD_SETTING", f"{name}_FILE: expected one line in {path}.")
    return secret
