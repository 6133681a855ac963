"""Wording that the messages about traces share."""

from scproxy.text import shorten

_MOST_UNREAD_COLUMNS = 200


def quoted(argument: str) -> str:
    """Ready to paste into a shell."""
    return "'" + argument.replace("'", "'\\''") + "'"


def listed(names: list[str], most: int = 30) -> str:
    """`a, b, c and 4 more`, with each name once."""
    unique = list(dict.fromkeys(names))
    shown = ", ".join(map(shorten, unique[:most]))
    if len(unique) > most:
        return f"{shown} and {len(unique) - most:,} more"
    return shown


def unread_notice(headers: list[str]) -> list[str]:
    if not headers:
        return []
    return [f"columns that were not read: {listed(headers, _MOST_UNREAD_COLUMNS)}"]
