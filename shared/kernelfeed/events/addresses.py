"""Where webhooks may go. Otherwise any subscriber could have us call the operator's own network."""

import re
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field, IPvAnyNetwork

from kernelfeed.errors import InvalidError
from kernelfeed.infra.settings import CommaSeparated, Settings
from kernelfeed.models.subscriptions import Format

Networks = Sequence[IPv4Network | IPv6Network]

_GLOBAL_UNICAST, _NAT64 = IPv6Network("2000::/3"), IPv6Network("64:ff9b::/96")
# Some versions of Python call these global: two reserved ranges, and Azure's host service.
_INTERNAL = tuple(map(IPv4Network, ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32")))
_HOST_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*(?P<last>[a-z0-9_-]{1,63})\.?")
_NUMBER = re.compile(r"\d+|0x[0-9a-f]*")
_DISCORD = re.compile(r"((ptb|canary)\.)?discord(app)?\.com")


class GuardSettings(Settings):
    webhook_allow: Annotated[list[IPvAnyNetwork], CommaSeparated] = Field(
        [], description="Addresses or networks that webhooks may go to although they are private."
    )


def may_connect(address: str, allowed: Networks) -> bool:
    """Whether an IP address is public, or in a network that the operator allows."""
    try:
        parsed = ip_address(address)
    except ValueError:
        return False
    if isinstance(parsed, IPv6Address) and parsed.ipv4_mapped:
        parsed = parsed.ipv4_mapped
    return any(parsed in network for network in allowed) or _is_public(parsed)


def check_url(url: str, allowed: Networks) -> None:
    """Refuse early what could never be delivered. What a name means is checked on connecting."""
    host = _host_of(url)
    if host.rstrip(".").rpartition(".")[2] == "localhost":
        addresses = ["127.0.0.1", "::1"]
    else:
        addresses = [host] if _is_address(host) else []
    if addresses and not any(may_connect(address, allowed) for address in addresses):
        raise InvalidError(
            "FORBIDDEN_ADDRESS",
            f"url: {host} is not a public address. The operator can allow it with "
            "KERNELFEED_WEBHOOK_ALLOW.",
        )


def format_for(url: str) -> Format:
    host = urlsplit(url).hostname or ""
    if host == "hooks.slack.com":
        return "slack"
    return "discord" if _DISCORD.fullmatch(host) else "cloudevents"


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        internal = address.is_multicast or any(address in network for network in _INTERNAL)
        return address.is_global and not internal
    if address in _NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    tunnelled = address.sixtofour or address.teredo
    return address in _GLOBAL_UNICAST and address.is_global and not tunnelled


def _host_of(url: str) -> str:
    """The error never repeats the URL, whose path is often a secret."""
    if not url.isprintable() or " " in url or "\\" in url:
        raise _bad_url("it holds a space, a backslash or a control character")
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        raise _bad_url("its host or its port is malformed") from None
    if parts.scheme not in ("http", "https"):
        raise _bad_url("it must start with https:// or http://")
    name = _HOST_NAME.fullmatch(host)
    # Resolvers take 2130706433 and 0x7f.1 for addresses.
    if port == 0 or not (_is_address(host) or (name and not _NUMBER.fullmatch(name["last"]))):
        raise _bad_url("its host or its port is malformed")
    return host


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _bad_url(cause: str) -> InvalidError:
    return InvalidError("BAD_URL", f"url: {cause}.")
