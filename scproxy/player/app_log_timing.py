"""Gives each message of a target's app its moment in the run, and tells the account."""

from scproxy.bridges.bridge import AppMessage
from scproxy.player.account import Account, AppLogged, ClockReached, Moment
from scproxy.player.lockstep import RunDate
from scproxy.player.pending import Pending
from scproxy.protocol.device import clock_of
from scproxy.protocol.lines import parse
from scproxy.recording.app_log import FloodCap, LogEntry


class AppLogTiming:
    def __init__(self, account: Account, pending: Pending, target: int, *, lockstep_date: RunDate | None) -> None:
        self._account = account
        self._pending = pending
        self._target = target
        self._date = lockstep_date
        self._cap = FloodCap()
        self._latest = Moment(t=0, at=0)

    def take(self, message: AppMessage) -> None:
        self._latest = self._moment_of(message)
        self._add(self._cap.admit(self._latest.t, message.entry))

    def hear_replies(self) -> None:
        """In lockstep the run is ahead of the app, which may still log anything that is later than its own clock."""
        if self._date is None:
            return
        clock = clock_of(parse(self._pending.clock)) if self._pending.clock else None
        t = self._date.time_played(clock.unix_ms) if clock and clock.unix_ms else 0
        self._account.add(ClockReached(self._target, t))

    def finish(self) -> None:
        self._add(self._cap.finish())

    def _moment_of(self, message: AppMessage) -> Moment:
        """In lockstep, by the app's own clock. Otherwise the present; or its last value's, until all are answered."""
        moment = self._pending.moment_after(message.after_line)
        if self._date is None or message.unix_ms is None:
            return moment
        t = self._date.time_played(message.unix_ms)
        return Moment(t, at=moment.at + t - moment.t)

    def _add(self, entries: list[LogEntry]) -> None:
        for entry in entries:
            self._account.add(AppLogged(*self._latest, target=self._target, entry=entry))
