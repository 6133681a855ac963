"""The stage between the faults and the targets: it turns the engine's outcomes into steps.

A delay may hold a command, `corrupt` may damage it, and a stall may hold it again. All of that goes by the source's
time, so it is the same at any speed. Commands keep their order throughout: a dropped one waits behind those held.
"""

from collections import deque
from collections.abc import Iterable

from msgspec.structs import replace

from scproxy.faults.outcomes import Changed, ConnectionState, Dropped, Held, Outcome, Outgoing, Send
from scproxy.player.account import Due, FaultsReplaced, FaultSwitched, Moment, WhyNotSent
from scproxy.player.steps import Discard, Step
from scproxy.protocol.stream import Command, Switch

# A stall that holds this many commands lets them through, so that one without an end cannot fill the memory.
_MOST_STALLED = 65_536


class Wire:
    def __init__(self) -> None:
        self._connection = ConnectionState()
        # In the order in which the engine is going to release them.
        self._delayed: deque[Due] = deque()
        self._stalled: deque[Due] = deque()
        # The latest value of each channel, whether or not a target was attached to hear it.
        self._latest: dict[str | None, Due] = {}
        # How many commands `corrupt` has changed.
        self.damaged = 0

    def carry(
        self, outcomes: Iterable[Outcome], now: Moment, fed: Command | None = None, lateness: float | None = None
    ) -> list[Step]:
        """The steps for what the faults have decided at this moment, perhaps about a command that they were `fed`."""
        steps: list[Step] = []
        was_detached = self._connection.detached
        for outcome in outcomes:
            if type(outcome) is Send:
                if outcome.released and self._delayed:
                    self._release_delayed(now, steps)
                else:
                    self._send(_due(outcome, now, lateness), now, steps)
            elif type(outcome) is Held:
                self.delay(outcome, now, lateness)
            elif type(outcome) is Dropped and fed:
                dropped = Due(*now, fed.channel, None, fed.line, lateness=lateness, refusal=outcome.refusal)
                self._drop(dropped, now, steps)
            elif type(outcome) is Switch:
                steps.append(FaultSwitched(*now, outcome.name, outcome.state))
            elif type(outcome) is Changed:
                steps.append(FaultsReplaced(*now, outcome.change))
            elif type(outcome) is ConnectionState:
                self._connection = outcome
                steps.append(outcome)
                if not outcome.pace.stalled:
                    steps += self.release_stalled(now)
        if was_detached and not self._connection.detached:
            self._send_missed(now, steps)
        return steps

    def delay(self, command: Outgoing, now: Moment, lateness: float | None = None) -> None:
        """The engine holds this command, and is going to release it."""
        self._delayed.append(_due(command, now, lateness))

    def release_stalled(self, now: Moment) -> list[Step]:
        steps: list[Step] = [_moved_to(now, due) for due in self._stalled]
        self._stalled.clear()
        return steps

    def leave_position(self, now: Moment) -> list[Step]:
        """For a seek. What a stall holds is on the wire already, so it stays."""
        self._latest.clear()
        return _discard_all(self._delayed, now, "seek")

    def leave_source(self, now: Moment) -> list[Step]:
        """A source that was played to its end has nothing left to discard."""
        self._latest.clear()
        return _discard_all(self._stalled, now, "ended") + _discard_all(self._delayed, now, "ended")

    def _release_delayed(self, now: Moment, steps: list[Step]) -> None:
        self._send(_moved_to(now, self._delayed.popleft()), now, steps)
        while self._delayed and self._delayed[0].line is None:
            self._pass_on(_moved_to(now, self._delayed.popleft()), now, steps)

    def _drop(self, due: Due, now: Moment, steps: list[Step]) -> None:
        if self._delayed:
            self._delayed.append(due)
        else:
            self._pass_on(due, now, steps)

    def _send(self, due: Due, now: Moment, steps: list[Step]) -> None:
        connection = self._connection
        if connection.damage and due.line and not connection.detached:
            line = connection.damaged(due.line)
            if line != due.line:
                due.damaged = line
                self.damaged += 1
        self._latest[due.channel] = due
        self._pass_on(due, now, steps)

    def _pass_on(self, due: Due, now: Moment, steps: list[Step]) -> None:
        if self._connection.detached or not self._connection.pace.stalled:
            steps.append(due)
            return
        self._stalled.append(due)
        if len(self._stalled) >= _MOST_STALLED:
            steps += self.release_stalled(now)

    def _send_missed(self, now: Moment, steps: list[Step]) -> None:
        """Targets that are attached again get the present state, unless a newer value is due at this very moment."""
        missed = [due for due in self._latest.values() if due.channel and due.t < now.t]
        for due in missed:
            again = replace(due, t=now.t, at=now.at, lateness=None, added=True, damaged=None, asked_t=None)
            self._send(again, now, steps)


def _due(command: Outgoing, now: Moment, lateness: float | None) -> Due:
    original = command.original or command.line
    return Due(now.t, now.at, command.channel, command.line, original, lateness=lateness, added=command.added)


def _moved_to(now: Moment, due: Due) -> Due:
    """A command that was held until now."""
    if due.asked_t is None and due.t < now.t:
        due.asked_t = due.t
    due.t, due.at = now
    return due


def _discard_all(held: deque[Due], now: Moment, cause: WhyNotSent) -> list[Step]:
    steps: list[Step] = []
    while held:
        due = _moved_to(now, held.popleft())
        steps.append(due if due.line is None else Discard(due, cause))
    return steps
