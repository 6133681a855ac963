"""Quotes the words of a command that a message asks its user to type."""

import re
import sys

# What cmd.exe or PowerShell expands between double quotes, or takes for their end.
_UNSAFE_IN_DOUBLE_QUOTES = re.compile(r'["\u201c-\u201e$`]|%\w+%|\\$')
# PowerShell takes curly quotes for plain ones.
_POWERSHELL_QUOTE = re.compile("['\u2018-\u201b]")


def quoted(word: str) -> str:
    """For a POSIX shell. On Windows it is for PowerShell, and where possible for cmd.exe, which has only `"`."""
    if sys.platform == "win32":
        return powershell_text(word) if _UNSAFE_IN_DOUBLE_QUOTES.search(word) else f'"{word}"'
    return "'" + word.replace("'", "'\\''") + "'"


def powershell_text(word: str) -> str:
    doubled = _POWERSHELL_QUOTE.sub(lambda quote: quote[0] * 2, word)
    return f"'{doubled}'"
