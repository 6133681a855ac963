"""The first line of a recording, and what a reader asks of it."""

from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec

from scproxy.errors import InputError
from scproxy.recording.encoding import FORMAT_VERSION
from scproxy.recording.events import MAX_T

Header = dict[str, Any]

_DELAYING_ACTIONS = {"delay", "throttle"}


class _StatedEntry(msgspec.Struct):
    """An entry of the header's fault plan. An action is its name, or a mapping from that to its settings."""

    actions: list[str | dict[str, Any]] = []


def checked_header(header: Any) -> Header:
    if type(header) is not dict or type(header.get("scproxy")) is not int:
        raise InputError('it is not a recording: its first line is not {"scproxy":1,...} in UTF-8')
    if header["scproxy"] > FORMAT_VERSION:
        raise InputError(
            f"it has recording format version {header['scproxy']}, and this scproxy reads up to version "
            f"{FORMAT_VERSION}; upgrade scproxy"
        )
    return header


def start_time(header: Header) -> float | None:
    """The Unix time of t = 0."""
    with suppress(KeyError, TypeError, ValueError, OverflowError, OSError):
        started = datetime.fromisoformat(header["started"]).timestamp()
        if 0 <= started < MAX_T:
            return started
    return None


def plans_a_delay(header: Header) -> bool:
    """Before 0.4.0 a held command had no mark, so only the plan tells that there may be some."""
    try:
        entries = msgspec.convert(header["faults"]["plan"]["scenarios"], dict[str, _StatedEntry])
    except (KeyError, TypeError, msgspec.ValidationError):
        return False
    actions = [action for entry in entries.values() for action in entry.actions]
    return any(isinstance(action, dict) and _DELAYING_ACTIONS.intersection(action) for action in actions)
