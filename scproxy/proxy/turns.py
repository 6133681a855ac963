"""The order of one connection's replies under faults. No I/O.

The protocol has no ids, so each command has a turn. The proxy answers a dropped command itself when its turn comes,
and swallows the agent's reply to an added one.
"""

from collections import deque

from scproxy.faults.outcomes import ConnectionState, Held, Send
from scproxy.net.restoring import Leftovers
from scproxy.protocol.lines import is_blank, is_success, parse
from scproxy.recording import encoding

# The turn of a command that had passed before the faults took the connection over.
_PASSED_EARLIER = Send(t=0, channel=None, line=b"")

# A reply as it is recorded: its line, its marks, and what goes to the client unless it is swallowed.
Answered = tuple[bytes, bytes, bytes | None]


class Turns:
    def __init__(self, leftovers: Leftovers) -> None:
        self._leftovers = leftovers
        # For each coming reply: the proxy's own, or the command that the agent will answer.
        self._turns: deque[bytes | Send | Held] = deque()
        # How many commands the agent has got and not answered.
        self.at_agent = 0

    def __len__(self) -> int:
        return len(self._turns)

    def begin_behind(self, unanswered: int) -> None:
        """So many commands have passed already, and their replies come first."""
        self._turns.extend([_PASSED_EARLIER] * unanswered)
        self.at_agent = unanswered

    def add_command(self, command: Send | Held) -> None:
        self._turns.append(command)

    def add_proxy_reply(self, reply: bytes) -> None:
        self._turns.append(reply)

    def answer(self, from_agent: list[bytes], state: ConnectionState | None) -> list[Answered]:
        """The agent's replies, with the proxy's own wherever their turn has come."""
        answered = self._proxy_replies(state)
        for line in from_agent:
            answered.append(self._agent_reply(line, state))
            if self._turns and type(self._turns[0]) is bytes:
                answered += self._proxy_replies(state)
        return answered

    def _proxy_replies(self, state: ConnectionState | None) -> list[Answered]:
        answered = []
        while self._turns:
            turn = self._turns[0]
            if not isinstance(turn, bytes):
                break
            self._turns.popleft()
            answered.append(_for_client(turn, state, encoding.BY_PROXY))
        return answered

    def _agent_reply(self, line: bytes, state: ConnectionState | None) -> Answered:
        if not self._turns or is_blank(line):
            return _for_client(line, state)
        command = self._turns.popleft()
        assert not isinstance(command, bytes)
        if self.at_agent:
            self.at_agent -= 1
        undoes_fault = command.original is None and command.channel in self._leftovers.lines
        if undoes_fault and command.channel and is_success(parse(line)):
            self._leftovers.accepted(command.channel, command)
        if command.added:
            return line, encoding.SWALLOWED, None
        return _for_client(line, state)


def _for_client(line: bytes, state: ConnectionState | None, marks: bytes = b"") -> Answered:
    if state and state.damage:
        damaged = state.damaged(line)
        if damaged != line:
            return line, marks + encoding.damaged_to(damaged), damaged
    return line, marks, line
