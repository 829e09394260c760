"""Decides which addresses a fetch may connect to."""

import asyncio
import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from vivace.permissions.rules import Rule, host_of

NAT64 = "64:ff9b::/96"


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if inner := _embedded_ipv4(address):
            return is_public(str(inner))
        if address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved)


def _embedded_ipv4(address: IPv6Address) -> IPv4Address | None:
    """Returns the IPv4 address that an IPv6 address embeds, if any."""
    if address in IPv6Network(NAT64):
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour


def is_named(host: str, rules: Iterable[Rule]) -> bool:
    """Whether a rule names this very host. One for a parent domain, or for any host, does not."""
    return any(host_of(rule.specifier.removeprefix("domain:")) == host for rule in rules)


async def resolve(host: str) -> list[str]:
    """Returns the host's addresses, or an empty list if it has none."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))
