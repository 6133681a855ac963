"""Wording that the messages about traces share."""

from scproxy.text import first_few, shorten

_MOST_UNREAD_COLUMNS = 200


def listed(names: list[str], most: int = 30) -> str:
    """`a, b, c and 4 more`, with each name once."""
    return first_few([shorten(name) for name in dict.fromkeys(names)], most)


def unread_notice(headers: list[str]) -> list[str]:
    if not headers:
        return []
    return [f"columns that were not read: {listed(headers, _MOST_UNREAD_COLUMNS)}"]
