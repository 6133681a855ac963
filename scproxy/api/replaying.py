"""`replay`: sources played to targets, steered from any thread."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import trio

from scproxy.api.loading import SourceLike, as_sources
from scproxy.api.loops import Loop, LoopEndedError, in_thread
from scproxy.api.service import Service
from scproxy.errors import InputError
from scproxy.net.address import Address
from scproxy.net.tasks import task_group
from scproxy.page.tiles import TileServer
from scproxy.player.control_port import ControlPort
from scproxy.player.reports import remove_earlier_reports
from scproxy.player.result import ReplayResult
from scproxy.player.run import Run
from scproxy.player.settings import ReplayOptions, Settings, wanted_reports
from scproxy.player.status import description_of
from scproxy.player.steering import Steering
from scproxy.player.together import Group
from scproxy.text import unknown_choice

Sources = SourceLike | Sequence[SourceLike]


class Replay(Service):
    """A replay that a test can steer. `with Replay(...) as run:` connects, and waits at the start."""

    def __init__(self, source: Sources, **options: Unpack[ReplayOptions]) -> None:
        if unknown := options.keys() - ReplayOptions.__optional_keys__:
            raise TypeError(unknown_choice("keyword", min(unknown), ReplayOptions.__annotations__))
        inputs = [Path(source)] if isinstance(source, str | PathLike) else []
        remove_earlier_reports((path for path, _ in wanted_reports(options)), inputs=inputs)
        self._has_page = options.get("ui", False)
        self._tiles = options.get("tiles")
        TileServer.at(self._tiles)  # Every option is checked before an output is touched.
        settings = Settings(as_sources(source), options)
        self._run = Run(settings)
        self._steering = Steering(self._run)
        # The recordings that `output` asks for, one for each target.
        self.outputs = settings.recordings
        self.seed = settings.faults.seed
        self.control_address: Address | None = None
        self.ui_url: str | None = None

    @property
    def result(self) -> ReplayResult | None:
        """How it went, once it is over."""
        return self._run.result if self._run.is_over else None

    @property
    def action_names(self) -> list[str]:
        """The names that `control` takes."""
        return ["status", *self._steering.actions]

    def notes(self) -> list[str]:
        """The texts that `play_until` takes, also those written during the run."""
        return self._call(self._steering.note_texts)

    def control(self, action: str, argument: object = "") -> dict[str, Any]:
        """Any action of `scproxy ctl`. Returns the status after it."""
        return self._call(partial(self._steering.control, action, argument))

    def describe(self) -> str:
        """The moment, the seed and the active faults: what it takes to see a failure again."""
        return self._call(partial(description_of, self._run))

    def interrupt(self) -> None:
        """End the run early. It still gets its result, and writes its files."""
        self._call(self._run.stop)

    def play(self) -> None:
        """Go on, and return at once."""
        self.control("resume")

    def pause(self) -> None:
        """Returns once the targets have answered all that was sent."""
        self._steer("pause")

    def seek(self, to: float | str) -> None:
        """Jump to a time or a note, or by `+30` or `-30`. In a pause, it returns once the targets have that state."""
        self._steer("seek", to)

    def play_until(self, until: float | str) -> None:
        """Play to a time or a note, and stay there. It returns once the targets have all up to that moment."""
        self._check_under_way("play_until")
        self._steer("play_until", until)

    def finish(self) -> ReplayResult:
        """Play to the end. A failing agent or assertion raises nothing: look at the result's `ok`."""
        if self.result is None:
            _refuse_to_block("finish")
            self.play()
            if not self._run.has_begun:
                return trio.run(self._play)
            self._block_on(self._run.until_over)
        if self.result is None:
            raise self._run.failure or InputError("the replay was cancelled before it had a result")
        return self.result

    async def run(self, on_open: Callable[[], object] = lambda: None) -> ReplayResult:
        """Play to the end from trio or asyncio. `on_open` is called once `control_address` and `ui_url` are known."""
        if trio.lowlevel.in_trio_task():
            return await self._play(on_open)
        return await in_thread(partial(trio.run, self._play, on_open), on_cancel=self.interrupt)

    async def _play(self, on_open: Callable[[], object] = lambda: None) -> ReplayResult:
        """Every way of playing comes here."""
        self._check_fresh()
        self._home = Loop()
        return await self._run.play(partial(self._attach, on_open))

    async def _attach(self, on_open: Callable[[], object], stack: AsyncExitStack) -> None:
        opening = ControlPort(self._steering).open(self._run.settings.control)
        self.control_address = await stack.enter_async_context(opening)
        if self._has_page:
            from scproxy.page.live import open_page

            page = await stack.enter_async_context(open_page(self._steering.control, tiles=self._tiles))
            self.ui_url = page.url
            self._run.account.readers.append(page.read)
        on_open()

    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[None]:
        run = self._run
        self._check_fresh()
        self._steering.control("pause")
        async with task_group() as nursery:
            nursery.start_soon(self._play)
            await run.until(lambda: run.links.are_ready and not run.playback.seek)
            run.raise_failure()
            try:
                yield
            finally:
                self._steering.leave()
                with trio.CancelScope(shield=True):
                    await run.until_over()

    def _leaving(self, error: BaseException | None) -> None:
        if error and not isinstance(error, trio.Cancelled):
            error.add_note(self.describe())

    def _steer(self, action: str, argument: object = "") -> None:
        _refuse_to_block(action)
        self._run.raise_failure()
        self.control(action, argument)
        self._block_on(self._steering.until_delivered)
        self._run.raise_failure()

    async def _ask(self, action: str, argument: str) -> dict[str, Any]:
        """An action with its wait, from any trio loop."""
        carry_out = partial(self._steering.carry_out, action, argument)
        if home := self._home:
            with suppress(LoopEndedError):
                return await home.wait_for(carry_out)
        return await carry_out()  # It is over, so there is nothing to wait for.

    def _check_fresh(self) -> None:
        if self._run.has_begun:
            raise InputError("a Replay plays once; make a new one to play again")

    def _check_under_way(self, name: str) -> None:
        if not self._run.has_begun or (self.result and not self.result.error):
            raise InputError(f"{name} needs a run that is under way: call it inside `with scproxy.Replay(...)`")


class Together:
    """Replays in lockstep whose targets all live at the same time. `together` makes one."""

    def __init__(self, runs: Sequence[Replay]) -> None:
        if not runs or not all(isinstance(run, Replay) for run in runs):
            raise InputError("together takes replays, as in `scproxy.together(rider, driver)`")
        if len(set(runs)) < len(runs):
            raise InputError("together was given one replay twice")
        for run in runs:
            run._steering.check_lockstep()
            run._check_under_way("together")
        self.runs = list(runs)
        # A page that is opened next must begin at their common date, and not live through the time up to it.
        if not trio.lowlevel.in_trio_task():  # Which must not block. There, the first `play_until` sees to it.
            self.runs[0]._block_on(self._group().level)

    def play_until(self, until: float | str) -> None:
        """Play all to a time or a note, and stay there. That is its moment in the first run that has it."""
        _refuse_to_block("play_until")
        self._raise_failures()
        self.runs[0]._block_on(partial(self._group().play_until, str(until)))
        self._raise_failures()

    def finish(self) -> list[ReplayResult]:
        """Play until the last source has ended. Returns each run's result."""
        _refuse_to_block("finish")
        self.runs[0]._block_on(self._group().play_to_the_end)
        return [run.finish() for run in self.runs]

    def _raise_failures(self) -> None:
        for run in self.runs:
            run._run.raise_failure()

    def _group(self) -> Group:
        return Group([run._ask for run in self.runs])


def together(*runs: Replay) -> Together:
    """Steer several lockstep replays as one, from one date. Their targets stay within a second of each other."""
    return Together(runs)


async def replay_async(source: Sources, **options: Unpack[ReplayOptions]) -> ReplayResult:
    """Play a source from trio or asyncio."""
    return await Replay(source, **options).run()


def replay(source: Sources, **options: Unpack[ReplayOptions]) -> ReplayResult:
    """Play a source, or several in turn, and block until the end."""
    if trio.lowlevel.in_trio_task():
        raise InputError("replay blocks, so from trio use `await scproxy.replay_async(...)`")
    return Replay(source, **options).finish()


def _refuse_to_block(name: str) -> None:
    if trio.lowlevel.in_trio_task():
        raise InputError(f"{name} blocks, so from trio use `await trio.to_thread.run_sync(run.{name}, ...)`")
