"""Driving by hand."""

import json
import os
import subprocess
import time
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scproxy
from scproxy import route
from scproxy.proxy.hand import Hand
from scproxy.routes.actions import parse_action
from tests.support import (
    LOSS,
    OK,
    SCPROXY,
    Client,
    delivered,
    fix,
    plan,
    played,
    posix_only,
    read_events,
    run,
    started,
    wait_until,
)

RECORDING = Path("run.jsonl")


class Tester:
    """A hand on a clock of its own. Places are metres north and east of 0,0."""

    __test__ = False

    def __init__(self, *script):
        self.now, self.sent, self.notes = 0, [], []
        self.hand = Hand(lambda fix, jumped: self.sent.append((fix, jumped)), self.notes.append)
        self.do(*script)

    def do(self, *script):
        """A number is so many seconds."""
        for step in script:
            if step == "undo":
                self.hand.undo()
            elif isinstance(step, str):
                self.hand.act(parse_action(step.removeprefix("then ")), queued=step.startswith("then "))
            else:
                self.now += step
                self.hand.advance(self.now)
        return self

    @property
    def place(self):
        status = self.hand.status()
        return round(status["lat"] * 111_195), round(status["lng"] * 111_195)

    def route(self):
        return self.hand.route().splitlines()


def test_a_journey_keeps_its_speed_and_bearing_and_stops_where_it_should():
    tester = Tester("goto 0,179.9995", "travel 0,-179.9995 10m/s", 5.56)
    tester.hand.report()
    (halfway, _), (arrived, _) = tester.do(10).sent[-2:]
    assert (abs(halfway["lng"]), halfway["speed_mps"], halfway["bearing_deg"]) == (pytest.approx(180, abs=1e-6), 10, 90)
    assert (arrived["lng"], arrived["speed_mps"], arrived["bearing_deg"]) == (-179.9995, 0, 90)
    assert Tester("goto 0,0", "travel 1,-0.00001 1m/s", 10, "halt", 90).place == (10, 0)


def test_north_is_a_bearing_of_0():
    assert Tester("goto 0,0", "travel 1,-0.00001").sent[-1][0]["bearing_deg"] == 0


def test_queued_actions_follow_on_without_a_stop():
    tester = Tester("goto 0,0", "then travel 20m@0 10m/s", 1, "then note corner", "then travel 30m@90 10m/s")
    status = tester.do("then wait 5", "then lose").hand.status()
    assert (len(tester.sent), len(status["ahead"]), status["queue"][2:]) == (2, 2, ["wait 5", "lose"])
    corner, _ = tester.do(1.001).sent[-1]
    assert (corner["speed_mps"], corner["bearing_deg"]) == (10, 90)
    assert (tester.do(7).place, tester.notes, tester.hand.lost) == ((20, 30), ["corner"], False)
    assert tester.do(1.1).sent[-1] == (LOSS, False)


def test_a_journey_goes_on_through_a_loss_and_a_jump_is_marked_at_the_recovery():
    assert Tester("goto 0,0", "travel 9m@0 9m@90 1m/s", 5, "lose", 5, "accuracy 9", 5).place == (9, 6)
    recovery, jumped = Tester("goto 0,0", "lose", "goto 1,2", "recover").sent[-1]
    assert (recovery["lat"], jumped) == (1, True)


def test_undo_goes_back_to_where_the_action_began():
    tester = Tester("goto 0,0", "travel 10m@0 1m/s", "then travel 10m@90 1m/s", "then goto 5,5", 4)
    assert (tester.do("undo", 1).place, len(tester.hand.status()["queue"])) == ((5, 0), 1)
    assert (tester.do(8).place, tester.do("undo", 60).place, tester.sent[-1][1]) == ((10, 3), (10, 0), True)
    assert (tester.do("undo").place, tester.do("undo").hand.status()["lat"]) == ((0, 0), None)
    with pytest.raises(scproxy.InputError, match="nothing to undo"):
        tester.do("undo")


def test_a_journey_that_a_slip_replaced_goes_on_after_undo():
    tester = Tester("goto 0,0", "travel 0.001,0 10m/s", "then wait 2m", 4, "goto 50,50", 30, "undo")
    assert (tester.place, tester.do(1).place) == ((40, 0), (50, 0))
    assert tester.route() == ["goto 0,0", "travel 0.001,0 10m/s", "wait 2m"]


def test_undo_gives_the_phone_back_to_the_client_that_had_it():
    tester = Tester()
    tester.hand.give_way(fix(1, 2))
    assert tester.do("travel 3,4", 5, "undo").sent[-1] == (fix(1, 2), True)
    assert (tester.do("lose", "undo").hand.status()["driver"], tester.hand.lost) == ("client", False)


def test_the_queue_has_a_limit_and_a_route_needs_a_place(monkeypatch):
    monkeypatch.setattr("scproxy.proxy.hand.MAX_QUEUE", 2)
    with pytest.raises(scproxy.InputError, match="limit of 2"):
        Tester("goto 0,0", "wait 9", "then halt", "then halt")
    with pytest.raises(scproxy.InputError, match="begin with goto"):
        Tester("note early").route()


def test_the_route_holds_the_actions_that_stand_and_plays_the_same():
    tester = Tester("goto 9,9", 3, "undo", "goto 0,0", 2.2, "travel 0.001,0 0.001,0.002 36km/h", 15, "note two\nlines")
    tester.do(5, "halt", 30, "travel 1,1", 9, "undo", 1, "lose", 4)
    assert tester.route() == [
        *("goto 0,0", "wait 2s", "travel 0.001,0 0.001,0.000349 36km/h", "note two lines"),
        *("travel 0.001,0.0007986 36km/h", "wait 31s", "lose", "wait 4s"),
    ]
    assert route(tester.hand.route()).timeline.duration == pytest.approx(57, abs=0.01)


ACTIONS = [
    "goto 0.001,0",
    "travel 30m@0 20m@90 10m/s",
    "travel 0,0 30m/s",
    "wait 2",
    "halt",
    "lose",
    "recover",
    "note x",
]


@settings(deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*ACTIONS, *(f"then {each}" for each in ACTIONS), "undo", "client", 0.3, 1, 4.5])))
def test_the_route_of_any_session_ends_where_the_phone_does(script):
    tester = Tester()
    for step in ["goto 0,0", *script, 1000, "halt"]:
        with suppress(scproxy.InputError):
            tester.hand.give_way(fix(0.002, 0)) if step == "client" else tester.do(step)
    if tester.hand.drives:
        timeline = route(tester.do("recover").hand.route()).timeline
        assert timeline.track.values[-1, :2] * 111_195 == pytest.approx(tester.place, abs=0.6)
        assert len(timeline.notes) <= len(tester.notes)


def test_ctl_drives_the_phone_and_the_scenario_plays_the_same_journey(agent):
    with started("record", "--listen", 0, "--to", agent.port, "--control", 0, "-o", RECORDING) as process:

        def act(action, argument=""):
            with Client(process.control_port) as control:
                return control.ask({"cmd": action, "arg": argument})

        assert "begin with goto" in act("travel", "1,2")["error"]
        assert "latitude comes first" in act("goto", "151.2,-33.9")["error"]
        run("ctl", process.control_port, "goto", "-33.9,151.2")
        wait_until(lambda: len(delivered(RECORDING)) >= 2)
        act("goto", "-33.9002, 151.2")
        wait_until(lambda: agent.status()["location"]["lat"] == -33.9002)
        time.sleep(0.01)  # Of two commands in one millisecond, a scenario keeps only the last.
        act("accuracy", 30)
        status = act("travel", "-33.9002, 151.3 36km/h")["status"]
        assert (status["hand"]["destination"], status["hand"]["speed_mps"]) == ([-33.9002, 151.3], 10)
        act("lose")
        wait_until(lambda: agent.status()["location"] is None)
        act("recover")
        act("halt")
        assert process.stop() == 0
    sent = [message for _, message in delivered(RECORDING)]
    assert (sent.count(LOSS), sent[-1]["accuracy_m"], sent[-1]["speed_mps"]) == (1, 30, 0)
    assert scproxy.lint(RECORDING) == []

    scproxy.convert(RECORDING, "journey.json")
    assert scproxy.diff(RECORDING, "journey.json").same
    scenario = json.loads(Path("journey.json").read_text())
    scenario["baseline"]["update_intervals_ms"]["location"] = 10
    assert not [message for _, message in played(scenario) if -33.90017 < (message["lat"] or 0) < -33.90003]


def test_there_is_one_phone_for_the_hand_and_a_client(agent, caplog):
    def latitude():
        return (agent.status()["location"] or {}).get("lat")

    with scproxy.Proxy(RECORDING, to=agent.port) as proxy, Client(proxy.address.port) as client:
        client.ask(fix(1, 2))
        assert proxy.control("lose")["hand"]["driver"] == "client"
        assert client.ask(fix(3, 2)) == OK
        wait_until(lambda: latitude() is None)
        proxy.control("recover")
        wait_until(lambda: latitude() == 3)

        assert proxy.control("travel", "1m@0 1000m/s")["hand"]["driver"] == "hand"
        wait_until(lambda: latitude() > 3)
        proxy.control("lose")
        wait_until(lambda: proxy._relay._hand._holds_back)
        client.ask(fix(5, 2))
        assert (latitude(), "a client has sent a fix" in caplog.text) == (None, True)
        assert proxy.control("recover")["hand"]["lat"] == 5
        wait_until(lambda: latitude() == 5)
    latitudes = [lat for lat, _ in groupby(message["lat"] for _, message in delivered(RECORDING))]
    assert latitudes[:3] + latitudes[-3:] == [1, None, 3, 3.00000899, None, 5]


def test_faults_act_on_its_fixes_and_it_outlasts_a_detachment(agent):
    faults = plan(start="manual", call={"path": "communication.a.detach", "stop_path": "communication.a.attach"})
    faults = scproxy.Faults(plan=[faults.plan, plan({"offset": {"north": 111_195}}).plan])
    with scproxy.Proxy(RECORDING, to=agent.port, faults=faults) as proxy:
        proxy.control("goto", "10,20")
        assert wait_until(lambda: agent.status()["location"])["lat"] == pytest.approx(11)
        proxy.control("start", "fault")
        proxy.control("goto", "30,20")
        proxy.control("stop", "fault")
        wait_until(lambda: agent.status()["location"]["lat"] > 30.9)
    assert agent.status()["location"]["lat"] == 30


@posix_only
def test_a_typed_line_is_an_action_only_if_it_is_a_whole_valid_one():
    import pty

    keyboard, terminal = pty.openpty()
    command = [*SCPROXY, "record", "--listen", "0", "--to", "sim", "-o", RECORDING, "--quiet"]
    with subprocess.Popen(command, stdin=terminal, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "Ctrl-C stops" in line)
        notes = ["stop at the lights", "halt here", "goto the shop", "left turn"]
        os.write(keyboard, "\n".join(["goto 1,2", *notes, ""]).encode())
        echoes = [process.stderr.readline() for _ in range(5)]
        process.terminate()
    os.close(keyboard)
    os.close(terminal)
    assert [echo.split(":")[0] for echo in echoes] == ["done", *["noted"] * 4]
    assert [event["text"] for event in read_events(RECORDING, "note")] == notes
    assert delivered(RECORDING)[0][1]["lat"] == 1
