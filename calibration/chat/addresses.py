"""Which addresses may be called."""

import re
import socket
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from annotate.refusals import Refusal
from calibration.chat.protocol import ChatError, PassingError

_NAT64 = ip_network("64:ff9b::/96")
_HOST = re.compile(rb"[A-Za-z0-9._:-]+")
_NO_ADDRESS = "That is not a web address. Write it as https://host/path."


def parse_address(address: str) -> httpx.URL:
    """Refusals never repeat the address, which may hold a secret."""
    try:
        url = httpx.URL(address.strip())
    except (httpx.InvalidURL, ValueError) as error:
        raise Refusal(_NO_ADDRESS) from error
    if url.scheme not in ("http", "https") or not _HOST.fullmatch(url.raw_host) or not 0 < port_of(url) < 65536:
        raise Refusal(_NO_ADDRESS)
    if url.userinfo:
        raise Refusal("An address may not hold a name or password. Give the key separately.")
    return url


def port_of(url: httpx.URL) -> int:
    return {"http": 80, "https": 443}[url.scheme] if url.port is None else url.port


def without_secrets(url: httpx.URL) -> str:
    """Some APIs take their key in the query."""
    return str(url.copy_with(query=None, fragment=None))


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        # These forms carry an IPv4 address, which is where the packets end up.
        inner = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else address.ipv4_mapped
        if inner := inner or address.sixtofour:
            return is_public(inner)
        if address.is_site_local:
            return False
    return address.is_global and not address.is_multicast and not address.is_reserved


def _look_up(host: str, port: int) -> list[str]:
    return list(dict.fromkeys(str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)))


@dataclass(frozen=True)
class AddressPolicy:
    """Public addresses, and private ones that `allowed` lists as host, host:port or network."""

    allowed: Iterable[str] = ()
    operators_own: bool = False  # Typed on the command line: any address.
    resolver: Callable[[str, int], list[str]] = _look_up

    def checked_addresses(self, host: str, port: int) -> list[str]:
        """The caller connects to these and never looks the name up again, so it cannot be rebound."""
        try:
            found = self.resolver(host, port)
        except (OSError, UnicodeError) as error:
            raise PassingError(f"the name {host} could not be looked up") from error
        if not self.operators_own and not all(self._permits(host, port, address) for address in found):
            raise ChatError(
                f"{host} is a private address. The server's operator can allow it by adding "
                f"{_with_port(host, port)} to CALIBRATER_ALLOWED_PRIVATE_HOSTS"
            )
        return found

    def host_for_proxy(self, url: httpx.URL) -> str:
        """A proxy looks a name up again. A certificate exposes a swap, and plain HTTP gets the checked address."""
        host, port = url.raw_host.decode(), port_of(url)
        if self.operators_own or {host, _with_port(host, port)} & {entry.lower() for entry in self.allowed}:
            return host
        checked = self.checked_addresses(host, port)
        return host if url.scheme == "https" else checked[0]

    def _permits(self, host: str, port: int, address: str) -> bool:
        names = {host.lower(), _with_port(host.lower(), port), address, _with_port(address, port)}
        return is_public(ip_address(address)) or any(
            entry.lower() in names or ("/" in entry and _in_network(address, entry)) for entry in self.allowed
        )


def _with_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _in_network(address: str, network: str) -> bool:
    try:
        return ip_address(address) in ip_network(network, strict=False)
    except ValueError:
        return False  # A mistyped entry allows nothing.
