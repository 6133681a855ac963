"""Addresses as people type them."""

import ipaddress
import re
from typing import NamedTuple

from scproxy.errors import InputError

LOOPBACK = "127.0.0.1"
_MAX_PORT = 65535
_IPV6 = r"\[(?P<ipv6>[0-9a-fA-F:.]+(?:%\w+)?)\]"
_HOST = r"(?P<host>[\w-]{1,63}(?:\.[\w-]{1,63})*\.?)"
_ADDRESS = re.compile(rf"(?:{_IPV6}:|{_HOST}:|:?)(?P<port>\d{{1,5}})", re.ASCII)


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"


AddressLike = Address | tuple[str, int] | str | int


def parse_address(given: AddressLike) -> Address:
    """`PORT`, `HOST:PORT` or `[::1]:PORT`. A bare port is on 127.0.0.1."""
    text = str(Address(*given) if isinstance(given, tuple) else given)
    match = _ADDRESS.fullmatch(text.strip())
    if not match or int(match["port"]) > _MAX_PORT:
        raise InputError(f"'{text}' is not an address; use PORT, HOST:PORT or [::1]:PORT, with a port up to 65535")
    return Address(match["ipv6"] or match["host"] or LOOPBACK, int(match["port"]))
