"""What `--to` names, and how to reach it. A bridge's module is loaded only when it is named."""

import logging
import re
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from scproxy.bridges.bridge import AppMessage, Bridge, Endpoint
from scproxy.bridges.driver import Driver, RunningBrowser
from scproxy.errors import InputError
from scproxy.net.address import LOOPBACK, Address, AddressLike, parse_address
from scproxy.net.server import open_line_server
from scproxy.protocol.device import Device
from scproxy.text import did_you_mean, likely_meant, shorten

log = logging.getLogger(__name__)

# What follows a bridge's `=`: an address, a browser, a URL, a device's name, or nothing.
Where = Address | RunningBrowser | str | None
_SESSION_HINT = "appium= takes the URL of a running session, as in appium=http://127.0.0.1:4723/session/SESSION_ID"
_SESSION_URL = re.compile(
    r"(?P<scheme>https?://)(?:(?P<login>.*)@)?(?P<rest>[\w.:\[\]-]+(?:/[^\s?#]*)?/session/[\w.:-]+/?(?:\?\S*)?)",
    re.ASCII,
)
# What people call a target, where spelling alone does not lead to our name for it.
_OTHER_NAMES = {"chromium": "chrome", "ios": "ios-simulator", "adb": "android", "gpsd": "nmea"}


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
    url = _SESSION_URL.fullmatch(text)
    if not url:
        raise InputError(_SESSION_HINT)
    if url["login"] is None:
        return text
    # People paste a password as it is, and a `/` or `#` in it would make it a part of the host's name.
    return f"{url['scheme']}{quote(url['login'], safe=':%')}@{url['rest']}"


class _BridgeKind(NamedTuple):
    # As MODULE:CLASS, within this package.
    driver: str
    # Reads what follows the `=`.
    parse: Callable[[str], Where]


_BRIDGES = {
    "chrome": _BridgeKind("chrome.driver:Chrome", _browser),
    "nmea": _BridgeKind("nmea.feed:NmeaFeed", parse_address),
    "emulator": _BridgeKind("android.emulator:Emulator", _console),
    "android": _BridgeKind("android.providers:Android", _device),
    "android-app": _BridgeKind("android.settings_app:AndroidApp", _device),
    "ios-simulator": _BridgeKind("simctl:IosSimulator", _device),
    "appium": _BridgeKind("appium:Appium", _session),
}


def parse_target(given: AddressLike) -> Target:
    word, equals, rest = (part.strip() for part in str(given).partition("="))
    kind = word.lower()
    if kind == "sim" and equals:
        raise InputError(_simulated_platform_hint(rest))
    if kind == "sim":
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
    where = _BRIDGES[kind].parse(rest)
    shown = _without_secrets(where if isinstance(where, str) else rest)
    return Target(f"{kind}={shown}", bridge=kind, where=where)


def _simulated_platform_hint(wanted: str) -> str:
    """For `sim=android` or `sim=ios`, which could mean a simulated agent of that platform or a device."""
    if wanted.lower().startswith(("ios", "iphone")):
        platform = "ios"
        devices = "for the iOS Simulator, use --to ios-simulator"
    else:
        platform = "android"
        devices = "for a device, use --to android or --to emulator"
    return (
        "nothing can follow 'sim', which is an agent with every channel. "
        f"To simulate one platform, run `scproxy agent --platform {platform}` and give its port to --to; {devices}"
    )


def _plain_address(given: AddressLike, word: str) -> Address:
    try:
        return parse_address(given)
    except InputError:
        if not isinstance(given, str) or not word[:1].isalpha():
            raise
    stem = word.partition(":")[0]
    guess = _OTHER_NAMES.get(stem) or likely_meant(stem, ["sim", *_BRIDGES])
    raise InputError(
        f"'{shorten(_without_secrets(word))}' is not an address or a known target{did_you_mean(guess)}; "
        f"use PORT, HOST:PORT, sim, or one of {', '.join(_BRIDGES)}"
    )


def _without_secrets(text: str) -> str:
    """The text, without the user, password, query and fragment of a URL in it."""
    before, slashes, after = text.partition("://")
    try:
        url = urlsplit(f"//{after}")
    except ValueError as error:
        raise InputError(f"the target's URL cannot be read: {error}") from None
    _, _, host = url.netloc.rpartition("@")
    return f"{before}{slashes}{host}{url.path}"


def make_driver(target: Target) -> Driver | None:
    """None unless the target is a bridge."""
    if target.bridge is None:
        return None
    driver_class: Callable[[Where], Driver] = resolve_name(f"scproxy.bridges.{_BRIDGES[target.bridge].driver}")
    return driver_class(target.where)


def has_app_log(target: Target) -> bool:
    driver = make_driver(target)
    return driver is not None and driver.has_app_log


def warn_unless_any_has_app_log(targets: Sequence[Target]) -> None:
    if not any(map(has_app_log, targets)):
        log.warning("--app-log has nothing to read, since only a chrome target has a log")


@asynccontextmanager
async def open_target(
    target: Target, *, for_replay: bool = False, on_log: Callable[[AppMessage], None] | None = None
) -> AsyncIterator[Endpoint]:
    """Set the target up, and take it down on any exit. `on_log` gets the app's log, if the target has one."""
    if target.address:
        yield Endpoint(target.address)
    elif driver := make_driver(target):
        driver.is_for_replay = for_replay
        async with Bridge(target.name, driver, Address(LOOPBACK, 0), on_log=on_log).open() as bridge:
            yield bridge
    else:
        async with open_line_server(Address(LOOPBACK, 0), Device("any").answer) as address:
            yield Endpoint(address)
