"""The run: plays each source in turn to all targets on one clock, joining what is due to the links and the account."""

import math
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable

import trio

from scproxy.bridges.driver import LOSS
from scproxy.faults.outcomes import ConnectionState
from scproxy.faults.setup import FaultSetup
from scproxy.net.tasks import Signal, task_group
from scproxy.player.account import Account, Disconnected, Due, Finished, Started
from scproxy.player.link import Link
from scproxy.player.messages import Messages
from scproxy.player.pending import Request
from scproxy.player.playback import Playback, Steps, Tick
from scproxy.player.results import ReplayResult, Results
from scproxy.player.settings import Settings
from scproxy.protocol.fields import LOCATION_FIELDS
from scproxy.protocol.lines import PING
from scproxy.sources.program import Program
from scproxy.sources.source import Source
from scproxy.text import printable

# Commands sent in one go before other tasks get a turn.
_BATCH = 128
# In lockstep, this many keep the targets close to each other, and to a pause.
_LOCKSTEP_BATCH = 16
# Commands that may wait for one target, because it is behind the others or a fault holds them back.
_MAX_QUEUED = 65_536
_HEARTBEAT_S = 0.1
# The heartbeat has been missed for so long that the process cannot have been running.
_SUSPENDED_S = 0.5
# trio's timers round up to a millisecond, so the last stretch is a plain blocking sleep.
_PRECISE_S = 0.0015
# On Windows they tick every 15.6 ms, while `time.sleep` stays precise.
_TIMER_SLACK_S = 0.017 if sys.platform == "win32" else _PRECISE_S
# Long sleeps overshoot in proportion to their length.
_OVERSHOOT = 0.002
# A sleep ends this early. That is time enough to wake, and to get a command ready to leave at its deadline.
_LEAD_S = 0.00018


class AwakeClock:
    """Ctrl-Z or a sleeping laptop takes no time on it, so it brings no burst."""

    def __init__(self) -> None:
        self._lock, self._asleep = threading.Lock(), 0.0
        # The last heartbeat, by the wall and by the processor time of this process.
        self._beat_at, self._beat_cpu = math.inf, 0.0

    def now(self) -> float:
        now = time.perf_counter()
        return self._beat() if now - self._beat_at > _SUSPENDED_S else now - self._asleep

    def start(self, is_over: Callable[[], bool]) -> None:
        """The heartbeat has a thread of its own, so that it goes on while the replay's loop is merely slow."""

        def beat() -> None:
            while not is_over():
                self._beat()
                time.sleep(_HEARTBEAT_S)

        threading.Thread(target=beat, daemon=True).start()

    def _beat(self) -> float:
        with self._lock:
            now, cpu = time.perf_counter(), time.process_time()
            # Work that keeps the interpreter to itself stops the heartbeat too, but it uses the processor.
            if (idle := now - self._beat_at - (cpu - self._beat_cpu)) > _SUSPENDED_S:
                self._asleep += idle
            self._beat_at, self._beat_cpu = now, cpu
            return now - self._asleep

    async def sleep_towards(self, deadline: float, wake: Signal) -> None:
        """Sleep until `_LEAD_S` before `deadline`, or for less: call again until then. `wake` cuts it short."""
        left = deadline - self.now()
        if left > _TIMER_SLACK_S:
            await wake.wait(trio.current_time() + (left - _TIMER_SLACK_S) * (1 - _OVERSHOOT))
        elif left > _LEAD_S:
            time.sleep(min(left - _LEAD_S, _PRECISE_S))


class Run:
    def __init__(self, settings: Settings) -> None:
        self.settings, self._clock = settings, AwakeClock()
        self.playback = Playback(settings.programs, settings.faults, settings.speed, self._clock.now)
        self.account = Account(self.playback.moment, self.stop)
        # Notified whenever anything happens that someone could be waiting for; and only when a deadline may have moved.
        self.changed, self._steered = Signal(), Signal()
        self.account.readers.append(lambda event: self.wake() if type(event) is Disconnected else None)
        sources, names = [each.source for each in settings.programs], _distinct(map(str, settings.targets))
        self.started = Started(sources, _source_names(sources), names, max(each.passes for each in settings.programs))
        self.results = Results(self.started, settings)
        self.account.readers += [self.results.read, Messages(self.playback, names, settings).read]
        self.links = [
            Link(*target, settings, self.account, self.changed, self._clock.now) for target in enumerate(names)
        ]
        # What has cut the run short, other than the user; and whether a test has left it early.
        self.failure: Exception | None = None
        self.was_left = self.is_over = False
        self._scope = trio.CancelScope()
        self._true_lines: dict[str, bytes] = {}
        self._began: float | None = None
        self._released_at = -math.inf
        self._overruns: dict[Link, float] = {}

    @property
    def is_ready(self) -> bool:
        """Every target has been tried, and one is there. In lockstep, none is being waited for."""
        states = {link.state for link in self.links}
        awaited = {"opening", "connecting", "waiting"} if self.settings.lockstep else {"opening", "connecting"}
        return not states & awaited and bool(states & {"connected", "detached"})

    def stop(self, failure: Exception | None = None) -> None:
        self.failure = self.failure or failure
        self._scope.cancel()

    def wake(self) -> None:
        self._steered.notify()
        self.changed.notify()

    def result(self) -> ReplayResult:
        early = f"it ended early: {failure}" if self.was_left and (failure := self.results.failure()) else None
        return self.results.result(str(self.failure) if self.failure else early)

    def end(self) -> None:
        self.is_over = True
        self.changed.notify()

    async def until(self, condition: Callable[[], object]) -> None:
        """Or until it is over."""
        while not (self.is_over or condition()):
            await self.changed.wait()

    async def until_over(self) -> None:
        await self.until(lambda: False)

    async def play(self) -> None:
        """However it ends, what a fault left on a target of an unfinished source is replaced by true values."""
        self._clock.start(lambda: self.is_over)
        with self._scope:
            async with task_group() as nursery:
                try:
                    for link in self.links:
                        nursery.start_soon(link.run)
                    for index in range(len(self.playback.programs)):
                        await self._play_source(index)
                except Exception as error:  # Of a custom action, or of a source that can no longer be read.
                    self.stop(error)
                finally:
                    for link in self.links:
                        link.close()

    def carry_out(self, steps: Steps, not_before: float = -math.inf) -> None:
        add, links = self.account.add, self.links
        for step in steps:
            if isinstance(step, Tick):
                for link in links:
                    link.set_clock(*step)
            elif isinstance(step, ConnectionState):
                for link in links:
                    link.follow(step)
            else:
                add(step)
                if type(step) is Due and step.line is not None:
                    for link in links:
                        link.put(step, step.line)
        while self._clock.now() < not_before:
            pass  # No sleep is this precise.
        for link in links:
            link.flush()

    async def _play_source(self, index: int) -> None:
        playback, links, complete = self.playback, self.links, False
        is_last = index + 1 == len(playback.programs)
        if index:
            playback.open(index, playback.moment()[0])
        self._began, self._overruns = None, {}
        self.account.add(playback.moved("source"))
        contents, others_are_well = _contents(playback.program.source, self.settings.faults), self.is_ready
        for link in links:
            link.begin_source(contents, others_are_well=others_are_well)
        try:
            await self._send_all()
            self._true_lines |= playback.engine.true_lines()
            left_behind = {} if is_last else self._left_behind(playback.programs[index + 1])
            async with trio.open_nursery() as nursery:
                for link in links:
                    nursery.start_soon(self._drain, link, left_behind)
            complete = True
        finally:
            seconds = 0 if self._began is None else time.perf_counter() - self._began
            playback.wait(True)
            self._true_lines |= playback.engine.true_lines()
            if not (complete and is_last and self.is_ready):
                self.carry_out(playback.stop_faults())
            with trio.CancelScope(shield=True):
                async with trio.open_nursery() as nursery:
                    for link in links:
                        nursery.start_soon(self._finish, link, complete, is_last, seconds)

    async def _send_all(self) -> None:
        """Until the source has ended, or every target has failed."""
        playback, clock = self.playback, self._clock
        while not all(link.state == "failed" for link in self.links):
            playback.wait(not (is_ready := self.is_ready))
            if is_ready and self._began is None:
                self._began = time.perf_counter()
            if seek := playback.seek:
                prepared = await trio.to_thread.run_sync(playback.prepare, seek, abandon_on_cancel=True)
                self.carry_out(playback.take(prepared))
                self.changed.notify()
            elif not (is_ready and self._has_room()):
                await self.changed.wait()
            elif playback.ended and not playback.held:
                return
            else:
                if (deadline := playback.deadline) > clock.now():
                    if playback.paused:
                        self.changed.notify()
                    await clock.sleep_towards(deadline, self._steered)
                if deadline - _LEAD_S <= clock.now():
                    if playback.held:
                        self._released_at = playback.held[-1][0]
                    window = max(link.pending.window for link in self.links)
                    most = min(window, _BATCH if self._is_flat_out else _LOCKSTEP_BATCH)
                    self.carry_out(playback.poll(most, deadline), not_before=deadline)
                await trio.lowlevel.checkpoint()

    @property
    def _is_flat_out(self) -> bool:
        """Whether the run may get well ahead of its targets' replies."""
        return not self.settings.lockstep or (self.playback.speed == math.inf and len(self.links) == 1)

    def _has_room(self) -> bool:
        """The quickest target sets the pace, until another is too far behind. In lockstep, the slowest does."""
        if self.settings.lockstep:
            most = math.inf if self._is_flat_out else _LOCKSTEP_BATCH
            return all(not link.pending.queue and len(link.pending.in_flight) <= most for link in self.links)
        room = False
        for link in self.links:
            if len(link.pending.queue) >= _MAX_QUEUED:
                link.end_stall()  # Or the clock could never reach the stall's end.
                return False
            room = room or (link.is_present and (not link.pending.queue or link.is_held_back))
        return room

    def _left_behind(self, following: Program) -> dict[str, bytes]:
        """The true values of the channels that the next source does not begin with."""
        opening = {command.channel for command in following.source.commands(following.start, following.start)}
        return {channel: line for channel, line in self._true_lines.items() if channel not in opening}

    async def _drain(self, link: Link, true_lines: dict[str, bytes]) -> None:
        link.end_stall()
        faulted = link.pending.faulted_lines().keys() & true_lines.keys()
        link.ask(*(Request(true_lines[name], "restore", name) for name in sorted(faulted)), Request(PING, "ping"))
        await self.until(lambda: link.is_idle)
        if link.state != "failed":
            playback = self.playback
            due = max(playback.wall_time(playback.program.last_position), link.held_back_at, self._released_at)
            self._overruns[link] = 0 if playback.speed == math.inf else max(0.0, self._clock.now() - due)

    async def _finish(self, link: Link, complete: bool, is_last: bool, seconds: float) -> None:
        if link.state == "failed" or not complete:
            await link.restore(self._true_lines)
        if (complete and is_last) or self.was_left:
            await link.check_heard()
        (t, at), engine, overrun = self.account.now(), self.playback.engine, self._overruns.get(link)
        counts, not_carried = dict(engine.counts), list(link.endpoint.not_carried if link.endpoint else ())
        self.account.add(
            Finished(t, at, link.number, complete, overrun, seconds, counts, engine.never_due(), not_carried)
        )


def _distinct(names: Iterable[str]) -> list[str]:
    """A name that comes again gets #2, #3..."""
    seen, result = Counter[str](), []
    for name in names:
        seen[name] += 1
        result.append(f"{name} #{seen[name]}" if seen[name] > 1 else name)
    return result


def _source_names(sources: list[Source]) -> list[str]:
    """Files of one name are told apart by their folders."""
    names = Counter(source.name for source in sources)
    return _distinct(each.name if names[each.name] == 1 else printable(str(each)) for each in sources)


def _contents(source: Source, faults: FaultSetup) -> list[str]:
    """Its channels, its location fields, and LOSS if it has one."""
    track = source.outline.track
    fields = [key for column, key in enumerate(LOCATION_FIELDS) if track and track.has(column)]
    planned = any(action.kind == "loss" for entry in faults.entries for action in entry.actions)
    return [*source.outline.channels, *fields, *([LOSS] if track and (planned or track.lost.any()) else [])]
