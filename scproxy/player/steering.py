"""The actions that steer a run, and the waits until its targets are where it was steered to."""

import math
from functools import partial
from typing import Any

from scproxy.errors import InputError, NetworkError
from scproxy.faults.change import CHANGE_ACTIONS, parse_change
from scproxy.net.control import Handler, dispatch
from scproxy.player.cursor import RunPoint, end_of, seconds_until
from scproxy.player.destinations import Destinations
from scproxy.player.run import Run
from scproxy.player.status import status_of
from scproxy.protocol.device import clock_of
from scproxy.protocol.fields import CLOCK
from scproxy.protocol.lines import parse
from scproxy.units import parse_speed, parse_time


class Steering:
    def __init__(self, run: Run) -> None:
        self._run = run
        playback = run.playback
        self._playback = playback
        self._destinations = Destinations(playback.programs)
        self.actions = {
            "note": Handler(self._note, "TEXT"),
            "start": Handler(partial(self._switch, on=True), "NAME"),
            "stop": Handler(partial(self._switch, on=False), "NAME"),
            **{name: Handler(partial(self._change, name), usage) for name, usage in CHANGE_ACTIONS.items()},
            "pause": Handler(playback.pause),
            "resume": Handler(playback.resume),
            "seek": Handler(self._seek, "TIME|NOTE"),
            "speed": Handler(lambda text: playback.set_speed(parse_speed(text)), "N"),
            "play_until": Handler(self._play_until, "TIME|NOTE"),
            "wait": Handler(lambda: None),
            "finish": Handler(playback.resume),
            "quit": Handler(self.leave),
        }
        # With these `together` steers each of its runs. The reply to all but `notes` tells of the run's clock.
        self._member_actions = {
            "clock": Handler(playback.pause),
            "date": Handler(self._set_date, "UNIX_MS"),
            "notes": Handler(lambda: None),
            "aim": Handler(self._aim, "TIME|NOTE"),
            "advance": Handler(lambda text: playback.advance(parse_time(text)), "TIME"),
        }

    def control(self, action: str, argument: object = "") -> dict[str, Any]:
        """Returns the status after it, and waits for nothing."""
        if action in self._member_actions:
            self.check_lockstep()
            dispatch(self._member_actions, action, argument)
        elif action == "faults" and isinstance(argument, dict | list | tuple):
            self._change(action, argument)  # A plan as Python gives it.
        else:
            dispatch(self.actions, action, argument)
        if action != "status":
            self._run.wake()
        return status_of(self._run)

    async def carry_out(self, action: str, argument: str) -> dict[str, Any]:
        """An action, and the wait for its effect. Returns what a control port's reply says besides the status."""
        run = self._run
        self.control(action, argument)
        if action in ("finish", "quit"):
            await run.until_over()
            return {"result": run.result_so_far().as_json()}
        if action in ("play_until", "wait"):
            await self.until_delivered()
        elif action == "notes":
            return {"notes": self.note_texts()}
        elif action in self._member_actions:
            await run.until(lambda: self._has_arrived)
            return {"clock": self._clock()}
        return {}

    def note_texts(self) -> list[str]:
        return self._destinations.note_texts(from_source=self._playback.cursor.source)

    def leave(self) -> None:
        """A run that has played everything ends as usual. Any other is cut short."""
        playback = self._playback
        has_played_all = playback.point >= end_of(playback.programs) and playback.cursor.feed.upcoming is None
        if playback.is_at_rest and has_played_all:
            self.control("resume")
        else:
            self._run.leave()

    async def until_delivered(self) -> None:
        """In a pause, until the targets have the state of that moment. Raises as soon as one fails or refuses."""
        playback = self._playback
        await self._until_arrived()
        if playback.playhead.paused and not self._run.is_over:
            program = playback.cursor.program
            if program.retimes and not program.lockstep and playback.needs_showing:
                playback.move_to(playback.position)  # At a low rate, the last fix may be far behind.
                self._run.wake()
                await self._until_arrived()
            for link in self._run.links.all:
                link.ping_unless_faulted()
            self._run.links.flush()
            await self._until_arrived()
        self._run.raise_failure()

    async def _until_arrived(self) -> None:
        run = self._run
        await run.until(lambda: run.result_builder.failure() or self._has_arrived)
        if failure := run.result_builder.failure():
            if run.links.have_failed and self._playback.is_in_last_source:
                await run.until_over()
            raise NetworkError(failure)

    @property
    def _has_arrived(self) -> bool:
        playback = self._playback
        links = self._run.links
        if playback.is_going_to_rest:
            return playback.is_at_rest and links.are_ready and links.are_idle
        return links.are_ready and not playback.seek

    def _note(self, text: str) -> None:
        self._run.links.carry_out(self._playback.note(text))
        self._destinations.add_note(text, self._playback.cursor.point)

    def _switch(self, name: str, *, on: bool) -> None:
        self._run.links.carry_out(self._playback.switch(name, on=on))

    def _change(self, action: str, argument: object) -> None:
        change = parse_change(action, argument)
        self._run.links.carry_out(self._playback.change_faults(change))

    def _seek(self, text: str) -> None:
        self._playback.move_to(self._destinations.for_seek(text, self._playback.point))

    def _play_until(self, text: str) -> None:
        self._playback.resume(pause_at=self._destinations.for_play_until(text, self._playback.point))

    # As one of several runs

    def check_lockstep(self) -> None:
        if not self._run.settings.lockstep:
            name = self._run.settings.source_names[0]
            raise InputError(f"the replay of {name} has no clock to share; start it with --lockstep")

    def _aim(self, text: str) -> None:
        """Choose where to pause, without going on."""
        self._playback.pause_at = self._destinations.for_play_until(text, self._playback.point)

    def _set_date(self, text: str) -> None:
        playback = self._playback
        time = clock_of({"cmd": CLOCK, "unix_ms": parse(text.encode())})
        if time is None or time.unix_ms is None:
            raise InputError("date needs a Unix time in milliseconds")
        if self._run.settings.date.move_on(time.unix_ms, t=playback.moment().t):
            self._run.links.carry_out(playback.restate_clock())

    def _clock(self) -> dict[str, Any]:
        run = self._run
        playback = self._playback
        cursor = playback.cursor
        end = max(end_of(playback.programs), RunPoint(cursor.source, cursor.last_position))
        to_end = seconds_until(end, cursor, playback.programs)
        return {
            "unix_ms": run.settings.date.unix_ms(playback.moment().t),
            "to_stop_s": seconds_until(playback.pause_at, cursor, playback.programs) if playback.pause_at else 0,
            "to_end_s": to_end if to_end < math.inf else None,
            "failure": run.result_builder.failure(),
            "result": run.result_so_far().as_json() if run.is_over else None,
        }
