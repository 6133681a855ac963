"""The server of the street map's tiles."""

import re
from typing import NamedTuple

from scproxy.errors import InputError
from scproxy.text import printable, shorten

DEFAULT_TILES = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
_PLACEHOLDERS = {"{z}", "{x}", "{y}", "{-y}", "{s}", "{r}"}
_ORIGIN = re.compile(
    r"""
    (?P<scheme>https?)://
    (?P<subdomains>\{s\}\.)?
    (?P<host>(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?)
    [/?]
    """,
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)


class TileServer(NamedTuple):
    url: str
    # As the page names it to the user.
    host: str
    # As the page's content security policy allows it.
    allowed: str

    @classmethod
    def at(cls, url: str | None) -> "TileServer":
        """From the value of --tiles, where None means the default."""
        url = DEFAULT_TILES if url is None else url.strip()
        origin = _ORIGIN.match(url)
        if not origin:
            raise _unusable(url, "it needs http:// or https://, a plain host and a path")
        _check_placeholders(url)

        scheme = origin["scheme"]
        host = origin["host"]
        if host.startswith("["):
            allowed = f"{scheme}:"  # A policy has no way to name an IPv6 address.
        elif origin["subdomains"]:
            allowed = f"{scheme}://*.{host}"
        else:
            allowed = f"{scheme}://{host}"
        return cls(url, host, allowed)


def _check_placeholders(url: str) -> None:
    used = set(re.findall(r"\{[^{}]*\}", url))
    if unknown := used - _PLACEHOLDERS:
        raise _unusable(url, f"put the value of {printable(min(unknown))} in its place")
    has_row = "{y}" in used or "{-y}" in used
    if not (has_row and "{z}" in used and "{x}" in used):
        raise _unusable(url, "it needs {z}, {x} and {y}")


def _unusable(url: str, problem: str) -> InputError:
    return InputError(f"--tiles '{shorten(printable(url))}' cannot be used: {problem}, as in {DEFAULT_TILES}")
