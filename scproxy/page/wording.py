"""Foreign text as the page shows it."""

from scproxy.text import printable, shorten

_LONGEST_LINE = 2000
_MOST_LINES = 50
_MOST_BYTES_PER_CHARACTER = 4


def as_text(line: bytes | str) -> str:
    if isinstance(line, bytes):
        line = line[: _MOST_BYTES_PER_CHARACTER * _LONGEST_LINE].decode(errors="backslashreplace")
    return shorten(printable(line), _LONGEST_LINE)


def as_paragraph(text: object) -> str:
    """It keeps its line breaks."""
    lines = str(text).splitlines()[:_MOST_LINES]
    return "\n".join(as_text(line) for line in lines)


def joined(*facts: str) -> str:
    return " · ".join(fact for fact in facts if fact)
