"""The parts of a playback, each on a clock that the test moves."""

import json
import math

import scproxy
from scproxy.faults.outcomes import ConnectionState, Dropped, Held, Send
from scproxy.faults.setup import FaultSetup
from scproxy.player.account import Due, Moment
from scproxy.player.cursor import RunPoint
from scproxy.player.lockstep import Ticker
from scproxy.player.playback import Playback
from scproxy.player.playhead import Playhead
from scproxy.player.steps import Discard, Tick
from scproxy.player.wire import Wire
from scproxy.protocol.stream import Command, Pace
from scproxy.sources.program import Program
from tests.player.helpers import climbing
from tests.support import plan


class FakeClock:
    def __init__(self):
        self.time = 100.0

    def __call__(self):
        return self.time


class Rig:
    """A playback of a source in which the latitude of each fix is its time."""

    def __init__(self, seconds, speed, faults=None, **program):
        self.clock = FakeClock()
        programs = [Program(scproxy.load(climbing(seconds)), **program)]
        self.playback = Playback(programs, FaultSetup(faults), speed, self.clock)
        self.take_seek()

    def take_seek(self):
        seek = self.playback.seek
        return self.playback.finish_seek(seek, self.playback.prepare_seek(seek))

    def steps_after(self, seconds):
        self.clock.time += seconds
        return self.playback.poll(999)

    def times_after(self, seconds):
        return [t for t, _ in fixes(self.steps_after(seconds))]


def fixes(steps):
    """`(t, latitude)` of those that go out."""
    return [(step.t, round(json.loads(step.line)["lat"], 6)) for step in steps if type(step) is Due and step.line]


def at(t):
    return Moment(t, t)


def test_a_playhead_moves_only_while_it_runs():
    clock = FakeClock()
    playhead = Playhead(clock, speed=2)
    playhead.anchor(10)
    clock.time += 3
    assert playhead.position() == 10

    playhead.anchor(10)
    playhead.waiting = False
    clock.time += 3
    assert playhead.position() == 16
    assert playhead.time_of(20) == 108


def test_a_dropped_command_waits_behind_a_held_one_and_both_keep_their_own_times():
    wire = Wire()
    assert wire.carry([Held(1, "location", b"one")], at(1)) == []
    assert wire.carry([Dropped()], at(2), Command(2, "location", b"two")) == []
    steps = wire.carry([Send(3, "location", b"one", released=True)], at(3))
    assert [(step.t, step.asked_t, step.line) for step in steps] == [(3, 1, b"one"), (3, 2, None)]


def test_a_stall_keeps_commands_until_it_ends():
    wire = Wire()
    wire.carry([ConnectionState(Pace(stalled=True))], at(0))
    assert wire.carry([Send(1, "location", b"one")], at(1)) == []
    _, due = wire.carry([ConnectionState()], at(5))
    assert (due.t, due.asked_t) == (5, 1)


def test_a_value_always_follows_a_running_clock():
    ticker = Ticker()
    due = Due(0, 0, "location", b"fix", b"fix")
    assert ticker.before([], 0) == []
    assert ticker.before([due], 0) == [Tick(0, running=True), due]
    assert ticker.before([due], 0) == [due]
    assert ticker.before([], 1) == [Tick(1, running=True)]


def test_the_clock_stands_in_a_pause_and_while_nobody_listens():
    rig = Rig(10, speed=2, passes=2)
    playback = rig.playback
    assert rig.times_after(50) == []

    playback.set_waiting(False)
    assert rig.times_after(1) == [0, 1, 2]
    assert playback.deadline == 151.5

    playback.pause()
    assert rig.times_after(50) == []

    playback.resume(pause_at=RunPoint(0, 4.5))
    assert rig.times_after(50) == [3, 4]
    assert playback.position == 4.5
    assert playback.is_at_rest

    playback.set_speed(10)
    playback.resume()
    assert rig.times_after(0.66) == [5, 6, 7, 8, 9, 10, 10.000001, 11]
    assert len(rig.times_after(9)) == 9
    assert playback.ended


def test_a_delay_waits_through_a_pause_and_a_seek_and_outlasts_the_source():
    rig = Rig(10, speed=1, faults=plan({"delay": {"latency": 2.5}}))
    playback = rig.playback
    playback.set_waiting(False)
    assert fixes(rig.steps_after(4)) == [(2.5, 0), (3.5, 1)]

    playback.pause()
    assert rig.steps_after(60) == []

    playback.move_to(8)
    steps = rig.take_seek() + rig.steps_after(0)
    assert [step.command.asked_t for step in steps if type(step) is Discard] == [2, 3, None]
    assert fixes(steps) == [(4, 5)]  # What a run from the start had delivered by 8 s.

    playback.resume()
    assert fixes(rig.steps_after(60)) == [(4.5, 6), (5.5, 7), (6.5, 8), (7.5, 9), (8.5, 10)]
    assert playback.ended


def test_at_a_horizon_the_clocks_keep_running_also_past_the_end():
    rig = Rig(1, speed=math.inf, lockstep=True)
    playback = rig.playback
    playback.set_waiting(False)
    playback.advance(2.5)
    ticks = [step for step in rig.steps_after(0) if type(step) is Tick]
    assert ticks == [(0, True), (1, True), (2, True), (2.5, True)]
    assert playback.is_at_rest
    assert not playback.ended

    playback.resume()
    assert rig.steps_after(0) == [Tick(2.5, running=False)]
    assert playback.ended


def test_steering_in_lockstep_never_gets_ahead_of_the_last_tick():
    """Or several targets, which are given a second at a time, would never be given the next."""
    rig = Rig(10, speed=math.inf, lockstep=True, rate=0.1)
    playback = rig.playback
    playback.set_waiting(False)
    assert playback.poll(99, until_t=1)[-1] == Tick(1, running=True)
    playback.resume()
    assert playback.poll(99, until_t=2) == [Tick(2, running=True)]
