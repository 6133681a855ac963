"""What a replay says while it plays: the account, as lines of the log."""

import logging
import math
from functools import lru_cache

from scproxy.motion.derived import lacks_motion, states_speed_while_moving
from scproxy.player import account
from scproxy.player.playback import Playback
from scproxy.player.settings import Settings
from scproxy.sources.omissions import Omission
from scproxy.sources.program import Program
from scproxy.text import clock, count, moment

log = logging.getLogger(__name__)

# In the source's time. Nobody minds the stops of a shorter run, nor a stop that is as short as a red light.
_LONG_RUN_S = 600
_LONG_STOP_S = 60


class Messages:
    def __init__(self, playback: Playback, settings: Settings) -> None:
        self._playback = playback
        self._settings = settings
        self._have_connected: set[int] = set()
        self._pass_number = 1
        # Worked out before the clock runs, so that it cannot make the first command late.
        self._stops_hint = lru_cache(maxsize=1)(_stops_hint)
        self._stops_hint(playback.cursor.program)
        # Each target and channel whose lack has been told.
        self._told_lacks: set[tuple[int, str | None]] = set()

    def read(self, event: account.AccountEvent) -> None:
        if type(event) is account.Due or type(event) is account.Sent:
            return
        match event:
            case account.Moved():
                self._pass_number = event.pass_number
                if event.cause == "source" and self._have_connected:
                    self._announce_source()
            case account.Connected():
                self._tell_of_connection(event)
            case account.Disconnected(state="waiting"):
                log.warning("%s (waiting up to %g s for it)", event.cause, self._settings.reconnect_for)
            case account.NotSent(cause="lacking"):
                self._tell_of_lack(event.target, event.command.channel)
            case account.FaultSwitched():
                verb = "started" if event.state == "start" else "stopped"
                log.info("fault %s %s at %s", event.name, verb, self._when(event))
            case account.FaultsReplaced():
                log.info("%s from %s on%s", event.change, self._when(event), self._seed)

    def _when(self, event: account.Timed) -> str:
        if self._pass_number > 1:
            return f"{moment(event.at)} of pass {self._pass_number}"
        return moment(event.at)

    @property
    def _seed(self) -> str:
        faults = self._settings.faults
        return f" (seed {faults.seed})" if faults.entries else ""

    def _tell_of_connection(self, event: account.Connected) -> None:
        if not self._have_connected:
            self._announce_source()
        elif event.target in self._have_connected:
            outage = "" if event.outage_s is None else f" after {event.outage_s:.1f} s"
            log.info("reconnected to %s%s", self._settings.target_names[event.target], outage)
        self._have_connected.add(event.target)

    def _tell_of_lack(self, target: int, channel: str | None) -> None:
        if (target, channel) in self._told_lacks:
            return
        self._told_lacks.add((target, channel))
        if not self._settings.targets[target].bridge:  # A bridge says itself what it cannot carry.
            name = self._settings.target_names[target]
            log.warning("the agent at %s has no %s, so those commands are skipped", name, channel)

    def _announce_source(self) -> None:
        program = self._playback.cursor.program
        source = program.source
        speed = self._playback.playhead.speed
        log.info("replaying %s%s", source, self._seed)
        has_a_page = any(target.bridge == "chrome" for target in self._settings.targets)
        if has_a_page and speed != 1 and not program.lockstep:
            log.info("hint: the page's clock and timers stay at 1x; --lockstep makes them follow the run")
        if hint := _motion_hint(program, speed):
            log.info("hint: %s", hint)
        if hint := self._stops_hint(program):
            log.info("hint: %s", hint)
        if refused := source.omissions.get(Omission.REFUSED):
            log.info("skipping %s that the agent refused when this was recorded", count(refused, "command"))
        if source.outline.expect is not None:
            log.warning("%s has `expect`, which scproxy does not evaluate", source)


def _stops_hint(program: Program) -> str | None:
    seconds = program.end - program.start
    if seconds < _LONG_RUN_S:
        return None
    played = [min(stop.end, program.end) - max(stop.start, program.start) for stop in program.source.known_stops()]
    stopped = sum(each for each in played if each > _LONG_STOP_S)
    if stopped <= seconds / 2:
        return None
    return f"the phone stands still for {clock(stopped)} of {clock(seconds)}; --max-stop 30s shortens each stop to that"


def _motion_hint(program: Program, speed: float) -> str | None:
    track = program.source.outline.track
    if not track or program.natural:
        return None
    is_fast = speed not in (1, math.inf) and not program.lockstep
    if is_fast and not program.scale_speed and states_speed_while_moving(track):
        remedy = "--natural plays what a phone would report at that pace"
        return f"the position moves {speed:g} times as fast as speed_mps says; {remedy}"
    if lacks_motion(track):
        option = "--natural or --derive-motion" if is_fast else "--derive-motion"
        return f"the track moves but has no speed or bearing; {option} works them out"
    return None
