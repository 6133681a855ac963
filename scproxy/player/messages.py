"""What a replay says while it plays: the account, as lines of the log."""

import logging
import math

from scproxy.motion.derived import lacks_motion, states_speed_while_moving
from scproxy.player import account
from scproxy.player.playback import Playback
from scproxy.player.settings import Settings
from scproxy.sources.source import Omission
from scproxy.text import count, moment

log = logging.getLogger(__name__)


class Messages:
    def __init__(self, playback: Playback, target_names: list[str], settings: Settings) -> None:
        self._playback, self._names, self._settings = playback, target_names, settings
        self._have_connected, self._pass = set[int](), ""
        self._said: set[tuple[int, str | None]] = set()

    def read(self, event: account.Event) -> None:
        if type(event) is account.Due or type(event) is account.Answered:
            return
        match event:
            case account.Moved():
                self._pass = f" of pass {event.pass_number}" if event.pass_number > 1 else ""
                if event.cause == "source" and self._have_connected:
                    self._announce()
            case account.Connected(target=target):
                if not self._have_connected:
                    self._announce()
                elif target in self._have_connected:
                    log.info("reconnected to %s", self._names[target])
                self._have_connected.add(target)
            case account.Disconnected(state="waiting"):
                log.warning("%s (waiting up to %g s for it)", event.cause, self._settings.reconnect_for)
            case account.Skipped(target, command, "lacking") if (target, command.channel) not in self._said:
                self._said.add((target, command.channel))
                if not self._settings.targets[target].bridge:  # A bridge says itself what it cannot carry.
                    name = self._names[target]
                    log.warning("the agent at %s has no %s, so those commands are skipped", name, command.channel)
            case account.Switched():
                verb = "started" if event.state == "start" else "stopped"
                log.info("fault %s %s at %s%s", event.name, verb, moment(event.at), self._pass)

    def _announce(self) -> None:
        program, speed = self._playback.program, self._playback.speed
        source, track = program.source, program.source.outline.track
        log.info("replaying %s (seed %d)", source, self._settings.faults.seed)
        is_fast = speed not in (1, math.inf) and not program.lockstep
        if speed != 1 and not program.lockstep and any(target.bridge == "chrome" for target in self._settings.targets):
            log.info("hint: the page's clock and timers stay at 1x; --lockstep makes them follow the run")
        if track and not program.natural:
            if is_fast and not program.scale_speed and states_speed_while_moving(track):
                log.info(
                    "hint: the position moves %g times as fast as speed_mps says; --natural plays what a phone would "
                    "report at that pace",
                    speed,
                )
            elif lacks_motion(track):
                option = "--natural or --derive-motion" if is_fast else "--derive-motion"
                log.info("hint: the track moves but has no speed or bearing; %s works them out", option)
        if refused := source.omissions.get(Omission.REFUSED):
            log.info("skipping %s that the agent refused when this was recorded", count(refused, "command"))
        if source.outline.expect is not None:
            log.warning("%s has `expect`, which scproxy does not evaluate", source)
