"""Errors that a user can act on, named by what is at fault."""

from typing import Self

# The exit code after Ctrl-C, as a shell gives it.
INTERRUPTED = 130
# More problems than this would push the first, which often causes the rest, off the screen.
_PROBLEMS_SHOWN = 20


class ScproxyError(Exception):
    """Base class. The message says where the trouble is and what to do about it."""

    exit_code = 2


class InputError(ScproxyError):
    """A bad option, or a file that cannot be used."""

    file: object = None

    def about(self, file: object) -> Self:
        """The same error, with the name of its file in front unless it has one."""
        if self.file is None:
            self.file = file
            self.args = (f"{file}: {self}",)
        return self


class NothingToReplayError(InputError):
    """A recording that is sound, but in which the agent accepted no injection."""


class InvalidDocumentError(InputError):
    """A scenario or fault plan that was read, but breaks the rules of its format."""

    def __init__(self, name: str, problems: list[str]) -> None:
        shown = problems[:_PROBLEMS_SHOWN]
        if len(problems) > len(shown):
            shown.append(f"and {len(problems) - len(shown)} more")
        separator = " " if len(shown) == 1 else "\n  "
        super().__init__(separator.join([f"{name}:", *shown]))
        self.problems = problems


class NetworkError(ScproxyError):
    """The agent or the network failed."""

    exit_code = 3


class DiskError(ScproxyError):
    """An output could not be written."""

    exit_code = 3
