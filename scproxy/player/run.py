"""A replay from its start to its end: it opens the outputs, plays each source to all targets, and reports."""

import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack

import trio

from scproxy.bridges.driver import LOSS
from scproxy.errors import DiskError, NetworkError
from scproxy.faults.setup import FaultSetup
from scproxy.files.access import atomic_output
from scproxy.net.tasks import Signal, task_group
from scproxy.player.account import Account, AccountEvent, Disconnected, RunEnded, RunStarted, SourceFinished
from scproxy.player.account_writer import AccountWriter
from scproxy.player.all_links import AllLinks
from scproxy.player.awake_clock import AwakeClock
from scproxy.player.link import Link
from scproxy.player.messages import Messages
from scproxy.player.playback import Playback
from scproxy.player.result import ReplayResult
from scproxy.player.result_builder import ResultBuilder
from scproxy.player.settings import Settings
from scproxy.player.winding_down import wind_down
from scproxy.protocol.fields import LOCATION_FIELDS
from scproxy.sources.program import Program
from scproxy.sources.source import Source

# Opens what watches or steers a run, such as a control port. It is closed with the stack, once the run is over.
Attach = Callable[[AsyncExitStack], Awaitable[None]]


class Run:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._clock = AwakeClock()
        self.playback = Playback(settings.programs, settings.faults, settings.speed, self._clock.now)
        # Notified whenever anything happens that someone could be waiting for.
        self.changed = Signal()
        # Notified only when a deadline may have moved.
        self._steered = Signal()

        self.result_builder = ResultBuilder(settings)
        self.account = Account(self.playback.moment, on_failure=self.stop)
        self.account.readers += [self.result_builder.read, Messages(self.playback, settings).read]
        links = [
            Link(number, name, settings, self.account, self.changed, self._clock.now)
            for number, name in enumerate(settings.target_names)
        ]
        self.links = AllLinks(links, settings, self.account, speed=lambda: self.playback.playhead.speed)
        self.account.readers.append(self._wake_at_a_loss)

        self.has_begun = False
        self.is_over = False
        # How it went, once it is over.
        self.result: ReplayResult | None = None
        # What has cut it short, other than the user.
        self.failure: Exception | None = None
        # A test has left it before its end.
        self._was_left = False
        self._scope = trio.CancelScope()
        # The last value of each channel, free of faults, over all sources so far.
        self._true_lines: dict[str, bytes] = {}
        # Of the source that is playing: when it began, and how late each target had answered all of it.
        self._began: float | None = None
        self._overruns: dict[Link, float] = {}

    def stop(self, failure: Exception | None = None) -> None:
        """Cut it short. It still gets its result, and writes its files."""
        self.failure = self.failure or failure
        self._scope.cancel()

    def leave(self) -> None:
        """Cut it short for a test that has seen enough. What has gone wrong so far is still a failure."""
        self._was_left = True
        self.stop()

    def wake(self) -> None:
        self._steered.notify()
        self.changed.notify()

    async def until(self, condition: Callable[[], object]) -> None:
        """Or until it is over."""
        while not (self.is_over or condition()):
            await self.changed.wait()

    async def until_over(self) -> None:
        await self.until(lambda: False)

    def raise_failure(self) -> None:
        """If it is over, and has failed."""
        if self.result and self.result.error:
            raise NetworkError(self.result.error)
        if self.is_over and self.failure:
            raise self.failure

    def result_so_far(self) -> ReplayResult:
        if self.result:
            return self.result
        if self.failure:
            return self.result_builder.result(stopped_by=str(self.failure))
        cause = self.result_builder.cause_so_far() if self._was_left else None
        return self.result_builder.result(stopped_by=f"it ended early: {cause}" if cause else None)

    # Its life

    async def play(self, attach: Attach) -> ReplayResult:
        """A target that fails is in the result. Only an error of a custom action or of the options is raised."""
        self.has_begun = True
        async with AsyncExitStack() as attached:
            try:
                return await self._play_and_report(attach, attached)
            finally:
                self.is_over = True  # While a control port is still there to tell of it.
                self.changed.notify()

    async def _play_and_report(self, attach: Attach, attached: AsyncExitStack) -> ReplayResult:
        try:
            await attach(attached)
            await self._play_into_recordings()
        except (NetworkError, DiskError) as error:
            self.stop(error)
        self.result = self.result_so_far()
        for path, encode in self.settings.reports:
            with atomic_output(path) as file:
                file.write(encode(self.result) + b"\n")
        return self.result

    async def _play_into_recordings(self) -> None:
        """The recordings are opened last, so that a run which cannot start replaces nothing."""
        faults = self.settings.faults
        with ExitStack() as files:
            for target, path in enumerate(self.settings.recordings):
                file = files.enter_context(atomic_output(path))
                self.account.readers.append(AccountWriter(file, target).read)
            too_late = self._faults_after_the_end()
            faults.warn_never_due(too_late)
            self.account.add(self._started())
            try:
                await self._play_sources()
            finally:
                result = self.result_so_far()
                self.account.add(RunEnded(*self.account.now(), result.exit_code, result.cause))
                self.account.readers.clear()
            if self.failure and not isinstance(self.failure, NetworkError | DiskError):
                raise self.failure  # A write that failed leaves its file as a DiskError.
        if result.commands_sent and not result.interrupted:
            faults.warn_never_due([name for name in result.never_due if name not in too_late])

    def _started(self) -> RunStarted:
        settings = self.settings
        return RunStarted(
            sources=settings.sources,
            source_names=settings.source_names,
            target_names=settings.target_names,
            passes=max(program.passes for program in settings.programs),
            header=settings.faults.header(),
        )

    def _faults_after_the_end(self) -> list[str]:
        end = max(program.last_position for program in self.settings.programs)
        return [entry.name for entry in self.settings.faults.entries if (entry.start or 0) > end]

    async def _play_sources(self) -> None:
        self._clock.start(lambda: self.is_over)
        with self._scope:
            async with task_group() as nursery:
                try:
                    for link in self.links.all:
                        nursery.start_soon(link.run)
                    for index in range(len(self.playback.programs)):
                        await self._play_source(index)
                except Exception as error:  # Of a custom action, or of a source that can no longer be read.
                    self.stop(error)
                finally:
                    for link in self.links.all:
                        link.close()

    def _wake_at_a_loss(self, event: AccountEvent) -> None:
        if type(event) is Disconnected:
            self.wake()

    # One source

    async def _play_source(self, index: int) -> None:
        """However it ends, what a fault left on a target of an unfinished source is replaced by true values."""
        self._begin_source(index)
        complete = False
        try:
            await self._send_all()
            await self._drain_all()
            complete = True
        finally:
            with trio.CancelScope(shield=True):
                await self._finish_source(complete=complete)

    def _begin_source(self, index: int) -> None:
        playback = self.playback
        if index:
            playback.begin_source(index, played=playback.moment().t)
        self._began = None
        self._overruns = {}
        self.account.add(playback.cursor.moved("source"))
        contents = _contents(playback.cursor.program.source, self.settings.faults)
        others_are_well = self.links.are_ready
        for link in self.links.all:
            link.begin_source(contents, others_are_well=others_are_well)

    async def _send_all(self) -> None:
        """Until the source has ended, or every target has failed."""
        playback = self.playback
        while not self.links.have_failed:
            is_ready = self.links.are_ready
            playback.set_waiting(not is_ready)
            if is_ready and self._began is None:
                self._began = time.perf_counter()
                self.links.refuse_clocks_alone()
            elif seek := playback.seek:
                feed = await trio.to_thread.run_sync(playback.prepare_seek, seek, abandon_on_cancel=True)
                self.links.carry_out(playback.finish_seek(seek, feed))
                self.changed.notify()
            elif not (is_ready and self.links.have_room):
                await self.changed.wait()
            elif playback.ended:
                return
            else:
                await self._send_when_due()

    async def _send_when_due(self) -> None:
        playback = self.playback
        deadline = playback.deadline
        if deadline == math.inf:
            self.changed.notify()  # It has come to rest.
        await self._clock.sleep_towards(deadline, self._steered)
        if self._clock.is_near(deadline):
            steps = playback.poll(self.links.batch_size, deadline, until_t=self.links.furthest_t)
            self.links.queue(steps)
            self._clock.spin_until(deadline)
            self.links.flush()
        await trio.lowlevel.checkpoint()

    async def _drain_all(self) -> None:
        self._true_lines |= self.playback.engine.true_lines()
        left_behind = self._left_behind()
        async with trio.open_nursery() as nursery:
            for link in self.links.all:
                nursery.start_soon(self._drain, link, left_behind)

    def _left_behind(self) -> dict[str, bytes]:
        """The true values of the channels that the next source does not begin with."""
        following = self._next_program
        if following is None:
            return {}
        opening = {command.channel for command in following.source.commands(following.start, following.start)}
        return {channel: line for channel, line in self._true_lines.items() if channel not in opening}

    async def _drain(self, link: Link, true_lines: dict[str, bytes]) -> None:
        """Until the target has answered all, and a last ping."""
        to_restore = sorted(link.pending.faulted_lines().keys() & true_lines.keys())
        link.put_true_values({channel: true_lines[channel] for channel in to_restore})
        link.ping()
        link.flush()
        await self.until(lambda: link.pending.is_empty)
        if link.state == "failed":
            return
        playhead = self.playback.playhead
        due = max(playhead.time_of(self.playback.cursor.reached), link.held_back_at)
        self._overruns[link] = 0 if playhead.speed == math.inf else max(0.0, self._clock.now() - due)

    async def _finish_source(self, *, complete: bool) -> None:
        seconds = 0 if self._began is None else time.perf_counter() - self._began
        self.playback.set_waiting(True)
        self._true_lines |= self.playback.engine.true_lines()
        has_ended_the_run = complete and self._next_program is None
        faults_may_stay = has_ended_the_run and self.playback.ended and self.links.are_ready
        if not faults_may_stay:
            self.links.carry_out(self.playback.stop_faults())

        async def finish(link: Link) -> None:
            if link.state == "failed" or not complete:
                await wind_down(link, self._true_lines, self.account, self.changed)
            if has_ended_the_run or self._was_left:
                await link.check_heard()
            self.account.add(self._finished(link, complete=complete, seconds=seconds))

        async with trio.open_nursery() as nursery:
            for link in self.links.all:
                nursery.start_soon(finish, link)

    def _finished(self, link: Link, *, complete: bool, seconds: float) -> SourceFinished:
        return SourceFinished(
            *self.account.now(),
            target=link.number,
            complete=complete,
            overrun=self._overruns.get(link),
            seconds=seconds,
            fault_counts=self.playback.fault_counts,
            never_due=self.playback.engine.never_due(),
            not_carried=list(link.endpoint.not_carried) if link.endpoint else [],
            out_of_step=link.endpoint.take_out_of_step() if link.endpoint else Counter(),
        )

    @property
    def _next_program(self) -> Program | None:
        later = self.playback.programs[self.playback.cursor.source + 1 :]
        return later[0] if later else None


def _contents(source: Source, faults: FaultSetup) -> list[str]:
    """Its channels, its location fields, and LOSS if it has one."""
    contents = list(source.outline.channels)
    track = source.outline.track
    if track:
        contents += [key for column, key in enumerate(LOCATION_FIELDS) if track.has(column)]
        plans_a_loss = any(action.kind == "loss" for entry in faults.entries for action in entry.actions)
        if plans_a_loss or track.lost.any():
            contents.append(LOSS)
    return contents
