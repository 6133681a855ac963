"""What one mistake, or one fault, does to the rest of a connection. Such after-effects get no findings of their own."""

import re
from dataclasses import dataclass

_JSON_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"')


@dataclass
class AfterEffects:
    # The rule that the connection has broken, if that explains what it does next or how it ends.
    broken_rule: str | None = None
    # Every further line is a header or the body.
    is_http: bool = False
    # Those of a command that is indented over several lines, and not yet whole.
    open_brackets: int = 0
    blank_lines: int = 0
    reported_blank_lines: int = 0
    # Those that no reply has been put down to.
    unanswered_blank_lines: int = 0
    # A fault kept the client waiting, so it had reason to leave without its replies.
    was_kept_waiting: bool = False

    def continues_indented_command(self, line: bytes) -> bool:
        """A bracket in the first column begins another command."""
        if self.open_brackets <= 0 or line.startswith((b"{", b"[")):
            self.open_brackets = 0
            return False
        self.count_brackets(line)
        return True

    def count_brackets(self, line: bytes) -> None:
        bare = _JSON_STRING.sub(b"", line)
        self.open_brackets += bare.count(b"{") + bare.count(b"[")
        self.open_brackets -= bare.count(b"}") + bare.count(b"]")
