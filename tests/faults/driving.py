"""Simple sources, and a run of the fault engine over one, with seeks, as a player would drive it."""

import json
from itertools import takewhile
from pathlib import Path

import scproxy
from scproxy.faults.change import parse_change
from scproxy.faults.outcomes import Send
from scproxy.faults.setup import FaultSetup
from scproxy.sources.program import Program
from tests.support import write_scenario

# A degree to the north.
SHIFT = {"offset": {"north": 111_195}}


def standing(seconds, lat=48.0, **baseline):
    """A scenario that stays on the antimeridian."""
    location = {"lat": lat, "lng": 180, "accuracy_m": 5}
    return write_scenario(Path("source.json"), duration=seconds, location=location, **baseline)


def climbing(seconds=10):
    """A scenario in which the latitude of each fix is its time."""
    keyframes = [{"at_s": 0, "location": {"lat": 0}}, {"at_s": seconds, "location": {"lat": seconds}}]
    return write_scenario(Path("source.json"), keyframes, seconds)


class EngineRun:
    """Each step returns the `(t, lat)` of the fixes that it sends, with the latitude to three places."""

    def __init__(self, source, faults=None, **read):
        self.setup = FaultSetup(faults)
        self.program = Program(scproxy.load(source, **read))
        self.engine = self.setup.engine()
        self.position = self.program.start
        self.outcomes = []
        self.opening = self.seek(self.position)

    def seek(self, position):
        earlier = self.engine
        self.engine = self.setup.engine_at(self.program, position, earlier=earlier)
        sent = self._sent(self.engine.take_over(position, earlier, position - self.position))
        self._commands = list(self.program.commands(position, 1))
        return sent + self.play_until(position)

    def play_until(self, position):
        due = list(takewhile(lambda command: command.t <= position, self._commands))
        del self._commands[: len(due)]
        outcomes = [outcome for command in due for outcome in self.engine.feed(command)]
        self.position = position
        return self._sent(outcomes + self.engine.advance(position))

    def start(self, name):
        return self._sent(self.engine.start(name, self.position))

    def stop(self, name):
        return self._sent(self.engine.stop(name, self.position))

    def lose(self, lost):
        return self._sent(self.engine.lose(lost, self.position))

    def change(self, action, argument):
        return self._sent(self.setup.change(parse_change(action, argument), self.engine, self.position))

    def _sent(self, outcomes):
        self.outcomes += outcomes
        sends = [outcome for outcome in outcomes if isinstance(outcome, Send)]
        return [(send.t, _latitude(send.line)) for send in sends]


def _latitude(line):
    lat = json.loads(line)["lat"]
    return None if lat is None else round(lat, 3)


def faults_of(seed=1, **entries):
    return scproxy.Faults(plan={"scenarios": entries}, seed=seed)
