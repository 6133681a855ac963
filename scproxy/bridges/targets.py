"""What `--to` names, and how to reach it. A bridge's module is loaded only when it is named."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pkgutil import resolve_name
from urllib.parse import quote, urlsplit

from scproxy.bridges.bridge import Bridge, Endpoint
from scproxy.bridges.driver import Driver, RunningBrowser
from scproxy.errors import InputError
from scproxy.net.address import LOOPBACK, Address, AddressLike, parse_address
from scproxy.net.server import open_line_server
from scproxy.protocol.device import Device
from scproxy.text import likely_meant, shorten

# What follows a bridge's `=`: an address, a browser, a URL, a device's name, or nothing.
Where = Address | RunningBrowser | str | None
_SESSION_HINT = "appium= takes the URL of a running session, as in appium=http://127.0.0.1:4723/session/SESSION_ID"


@dataclass(frozen=True)
class Target:
    # As reports and messages name it.
    name: str
    # None for an agent of our own.
    address: Address | None = None
    # The kind of bridge, such as "chrome". None for a plain agent and for "sim".
    bridge: str | None = None
    where: Where = field(default=None, repr=False)

    def __str__(self) -> str:
        return self.name


def _browser(text: str) -> Where:
    if re.match(r"(https?://[^/?#\s]|file://|about:blank$)", text, re.IGNORECASE):
        return text
    place, *tab = re.split(r"\s*,\s*tab\s*=\s*", text, maxsplit=1, flags=re.IGNORECASE)
    if tab == [""]:  # Most likely an unset variable, and every tab would be the wrong ones.
        raise InputError("nothing follows 'tab='; give a part of the tab's URL, or its id")
    try:
        return RunningBrowser(parse_address(place), *tab)
    except InputError:
        raise InputError(
            "chrome= takes a browser's debugging port, as in chrome=9222 or chrome=9222,tab=/rider, "
            "or a page's whole URL, as in chrome=http://localhost:5173"
        ) from None


def _console(text: str) -> Where:
    address = parse_address(text.removeprefix("emulator-"))
    if not address.is_loopback:
        raise InputError(f"the emulator's console is on this machine, not on {address.host}; give its port alone")
    return address


def _device(text: str) -> Where:
    if not re.fullmatch(r"[\w\[][\w.:%()\[\] -]*", text, re.ASCII):
        raise InputError(f"'{shorten(text)}' is not the serial number or the UDID of a device")
    return text


def _session(text: str) -> Where:
    found = re.fullmatch(r"(https?://)(.*@)?([\w.:\[\]-]+(?:/[^\s?#]*)?/session/[\w.:-]+/?(?:\?\S*)?)", text, re.ASCII)
    if not found:
        raise InputError(_SESSION_HINT)
    # People paste a password as it is, and a `/` or `#` in it would make it a part of the host's name.
    login = f"{quote(found[2][:-1], safe=':%')}@" if found[2] else ""
    return f"{found[1]}{login}{found[3]}"


# Each bridge's driver, and how to read what follows its `=`.
_BRIDGES: dict[str, tuple[str, Callable[[str], Where]]] = {
    "chrome": ("chrome.driver:Chrome", _browser),
    "nmea": ("nmea_feed:NmeaFeed", parse_address),
    "emulator": ("android.emulator:Emulator", _console),
    "android": ("android.providers:Android", _device),
    "android-app": ("android.providers:AndroidApp", _device),
    "ios-simulator": ("simctl:IosSimulator", _device),
    "appium": ("appium:Appium", _session),
}


def parse_target(given: AddressLike) -> Target:
    word, equals, rest = (part.strip() for part in str(given).partition("="))
    kind = word.lower()
    if kind == "sim" and not equals:
        return Target("sim")
    if "@" in str(given) and kind not in ("chrome", "appium"):  # Not shown, as it may hold a password.
        raise InputError(f"a URL is a target only after chrome= or appium=; {_SESSION_HINT}")
    if kind == "appium" and not rest:
        raise InputError(_SESSION_HINT)
    if kind not in _BRIDGES:
        address = _plain_address(given, kind)
        return Target(str(address), address)
    if not equals:
        return Target(kind, bridge=kind)
    if not rest:  # Most likely an unset shell variable, where the default would be the wrong device.
        raise InputError(f"nothing follows '{kind}='; complete it, or write '{kind}' alone")
    where = _BRIDGES[kind][1](rest)
    return Target(f"{kind}={_without_secrets(where if isinstance(where, str) else rest)}", bridge=kind, where=where)


def _plain_address(given: AddressLike, word: str) -> Address:
    try:
        return parse_address(given)
    except InputError:
        if not isinstance(given, str) or not word[:1].isalpha():
            raise
    stem = word.partition(":")[0]
    guess = {"chromium": "chrome", "ios": "ios-simulator", "adb": "android", "gpsd": "nmea"}.get(stem)
    guess = guess or likely_meant(stem, ["sim", *_BRIDGES])
    hint = f" (did you mean '{guess}'?)" if guess else ""
    raise InputError(
        f"'{shorten(_without_secrets(word))}' is not an address or a known target{hint}; "
        f"use PORT, HOST:PORT, sim, or one of {', '.join(_BRIDGES)}"
    )


def _without_secrets(text: str) -> str:
    """The text, without the user, password, query and fragment of a URL in it."""
    before, slashes, after = text.partition("://")
    try:
        url = urlsplit(f"//{after}")
    except ValueError as error:
        raise InputError(f"the target's URL cannot be read: {error}") from None
    return f"{before}{slashes}{url.netloc.rpartition('@')[2]}{url.path}"


def make_driver(target: Target) -> Driver | None:
    """None unless the target is a bridge."""
    return resolve_name(f"scproxy.bridges.{_BRIDGES[target.bridge][0]}")(target.where) if target.bridge else None


@asynccontextmanager
async def open_target(target: Target, *, for_replay: bool = False) -> AsyncIterator[Endpoint]:
    """Set the target up, and take it down on any exit."""
    if target.address:
        yield Endpoint(target.address)
    elif driver := make_driver(target):
        driver.is_for_replay = for_replay
        async with Bridge(target.name, driver, Address(LOOPBACK, 0)).open() as bridge:
            yield bridge
    else:
        async with open_line_server(Address(LOOPBACK, 0), Device("any").answer) as address:
            yield Endpoint(address)
