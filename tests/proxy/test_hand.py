"""Driving by hand."""

import json
import os
import subprocess
import time
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import scproxy
from scproxy import route
from scproxy.proxy.hand import Hand, parse_hand_action
from tests.proxy.support import RECORDING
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

METRES_PER_DEGREE = 111_195


class Tester:
    """A hand on a clock of its own. Places are metres north and east of 0,0."""

    __test__ = False

    def __init__(self, *script):
        self.now = 0
        self.sent = []
        self.notes = []
        self.hand = Hand(lambda fix, jumped: self.sent.append((fix, jumped)), self.notes.append)
        self.do(*script)

    def do(self, *script):
        """A number is so many seconds."""
        for step in script:
            if not isinstance(step, str):
                self.now += step
                self.hand.advance(self.now)
            elif step == "undo":
                self.hand.undo()
            elif step == "client":
                self.hand.give_way(fix(0.002, 0))
            elif step.startswith("pace "):
                self.hand.set_pace(step.removeprefix("pace "))
            else:
                self.hand.act(parse_hand_action(step.removeprefix("then ")), queued=step.startswith("then "))
        return self

    @property
    def status(self):
        return self.hand.status()

    @property
    def place(self):
        return round(self.status["lat"] * METRES_PER_DEGREE), round(self.status["lng"] * METRES_PER_DEGREE)

    @property
    def last_fix(self):
        return self.sent[-1][0]

    @property
    def has_jumped(self):
        return self.sent[-1][1]

    def route(self):
        return self.hand.route().splitlines()


def motion_of(message):
    return message["speed_mps"], message["bearing_deg"]


def test_a_journey_keeps_its_speed_and_bearing_and_stops_where_it_should():
    tester = Tester("goto 0,179.9995", "travel 0,-179.9995 10m/s", 5.56)
    tester.hand.report()
    assert abs(tester.last_fix["lng"]) == pytest.approx(180, abs=1e-6)
    assert motion_of(tester.last_fix) == (10, 90)

    tester.do(10)
    assert tester.last_fix["lng"] == -179.9995
    assert motion_of(tester.last_fix) == (0, 90)


def test_halt_stops_the_phone_on_its_way():
    assert Tester("goto 0,0", "travel 1,-0.00001 1m/s", 10, "halt", 90).place == (10, 0)


def test_north_is_a_bearing_of_0():
    assert Tester("goto 0,0", "travel 1,-0.00001").last_fix["bearing_deg"] == 0


def test_queued_actions_follow_on_without_a_stop():
    tester = Tester("goto 0,0", "then travel 20m@0 10m/s", 1, "then note corner", "then travel 30m@90 10m/s")
    tester.do("then wait 5", "then lose")
    assert len(tester.sent) == 2
    assert len(tester.status["ahead"]) == 2
    assert tester.status["queue"][2:] == ["wait 5", "lose"]

    assert motion_of(tester.do(1.001).last_fix) == (10, 90)

    assert tester.do(7).place == (20, 30)
    assert tester.notes == ["corner"]
    assert not tester.hand.lost

    assert tester.do(1.1).sent[-1] == (LOSS, False)


def test_a_journey_goes_on_through_a_loss():
    assert Tester("goto 0,0", "travel 9m@0 9m@90 1m/s", 5, "lose", 5, "accuracy 9", 5).place == (9, 6)


def test_a_jump_in_a_loss_is_marked_at_the_recovery():
    tester = Tester("goto 0,0", "lose", "goto 1,2", "recover")
    assert tester.last_fix["lat"] == 1
    assert tester.has_jumped


def test_undo_goes_back_to_where_the_action_began():
    tester = Tester("goto 0,0", "travel 10m@0 1m/s", "then travel 10m@90 1m/s", "then goto 5,5", 4)
    assert tester.do("undo", 1).place == (5, 0)
    assert tester.status["undone"] == "goto 5,5"
    assert len(tester.status["queue"]) == 1

    assert tester.do(8).place == (10, 3)
    assert tester.do("undo", 60).place == (10, 0)
    assert tester.has_jumped

    assert tester.do("undo").place == (0, 0)
    assert tester.do("undo").status["lat"] is None
    with pytest.raises(scproxy.InputError, match="nothing to undo"):
        tester.do("undo")


def test_a_journey_that_a_slip_replaced_goes_on_after_undo():
    tester = Tester("goto 0,0", "travel 0.001,0 10m/s", "then wait 2m", 4, "goto 50,50", 30, "undo")
    assert tester.place == (40, 0)
    assert tester.do(1).place == (50, 0)
    assert tester.route() == ["goto 0,0", "travel 0.001,0 10m/s", "wait 2m"]


def test_undo_gives_the_phone_back_to_the_client_that_had_it():
    tester = Tester()
    tester.hand.give_way(fix(1, 2))
    assert tester.do("travel 3,4", 5, "undo").sent[-1] == (fix(1, 2), True)

    tester.do("lose", "undo")
    assert tester.status["driver"] == "client"
    assert not tester.hand.lost


def test_a_new_pace_keeps_the_queue_and_never_turns_back():
    tester = Tester("goto 0,0", "travel 10m@0 20m@90 1m/s", "then wait 5", "then note shop", "then lose")
    tester.do("then travel 10m@0 2m/s", 12, "pace 9m/s")
    assert motion_of(tester.last_fix) == (9, 90)
    assert tester.status["queue"][:3] == ["wait 5", "note shop", "lose"]

    assert tester.do(2.01).place == (10, 20)
    assert tester.do(5.99).place == (19, 20)
    assert tester.notes == ["shop"]


def test_a_new_pace_leaves_a_wait_as_long_as_it_was():
    tester = Tester("goto 0,0", "wait 10", "then travel 50m@0 1m/s", 4, "pace 10m/s", 8)
    assert tester.place == (20, 0)


def test_a_pace_without_a_journey_is_checked_and_changes_nothing():
    tester = Tester("goto 0,0", "pace 9m/s")
    assert tester.status["undo"] == "goto 0,0"
    with pytest.raises(scproxy.InputError, match="fast"):
        tester.do("pace fast")


def test_undo_of_a_fault_leaves_the_phone_on_its_way():
    switched_back = []
    tester = Tester("goto 0,0", "travel 100m@0 1m/s", 10)
    tester.hand.remark("start tunnel", take_back=lambda: switched_back.append("tunnel"))
    assert "# by hand: start tunnel" in tester.route()

    tester.do(5, "undo", 5)
    assert switched_back == ["tunnel"]
    assert tester.status["undone"] == "start tunnel"
    assert tester.place == (20, 0)
    assert "tunnel" not in tester.hand.route()


def test_a_client_that_takes_the_phone_says_what_was_dropped():
    tester = Tester("goto 0,0", "travel 10m@0", "then travel 10m@90", 1, "client", "client")
    assert "dropped 2 actions" in tester.status["notice"]
    assert tester.do("halt").status["notice"] is None


def test_a_test_can_begin_at_a_distance_from_a_place():
    tester = Tester("goto 0,0 300m@90")
    assert tester.place == (0, 300)
    assert len(tester.sent) == 1
    assert tester.route() == ["goto 0,0.002698"]


@pytest.mark.parametrize("line", ["goto 0,0 1,1", "goto 0,0 3m@0 3m@0", "goto 0,0 3m@0 5km/h", "goto 3m@0 0,0"])
def test_goto_takes_no_other_pair_of_places(line):
    with pytest.raises(scproxy.InputError, match="one place"):
        Tester(line)


def test_the_queue_has_a_limit(monkeypatch):
    monkeypatch.setattr("scproxy.proxy.hand.MAX_QUEUE", 2)
    with pytest.raises(scproxy.InputError, match="limit of 2"):
        Tester("goto 0,0", "wait 9", "then halt", "then halt")


def test_a_route_needs_a_place():
    with pytest.raises(scproxy.InputError, match="begin with goto"):
        Tester("note early").route()


def test_the_route_holds_the_actions_that_stand_and_plays_the_same():
    tester = Tester("goto 9,9", 3, "undo", "goto 0,0", 2.2, "travel 0.001,0 0.001,0.002 36km/h", 15, "note two\nlines")
    tester.do(5, "halt", 30, "travel 1,1", 9, "undo", 1, "lose", 4)
    assert tester.route() == [
        "goto 0,0",
        "wait 2s",
        "travel 0.001,0 0.001,0.000349 36km/h",
        "note two lines",
        "travel 0.001,0.0007986 36km/h",
        "wait 31s",
        "lose",
        "wait 4s",
    ]
    assert route(tester.hand.route()).timeline.duration == pytest.approx(57, abs=0.01)


def test_the_route_of_a_test_that_was_stopped_ends_there():
    tester = Tester("goto 0,0", "travel 5km@0 5m/s", "then note never", 5)
    tester.hand.stop()
    assert tester.route() == ["goto 0,0", "travel 0.0002248,0 5m/s"]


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

STEPS = [*ACTIONS, *(f"then {each}" for each in ACTIONS), "pace 3m/s", "undo", "client", 0.3, 1, 4.5]


@given(st.lists(st.sampled_from(STEPS)))
def test_the_route_of_any_session_ends_where_the_phone_does(script):
    tester = Tester()
    for step in ["goto 0,0", *script, 1000, "halt"]:
        with suppress(scproxy.InputError):
            tester.do(step)
    if tester.hand.drives:
        timeline = route(tester.do("recover").hand.route()).timeline
        assert timeline.track.values[-1, :2] * METRES_PER_DEGREE == pytest.approx(tester.place, abs=0.6)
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
        assert status["hand"]["destination"] == [-33.9002, 151.3]
        assert status["hand"]["speed_mps"] == 10
        act("lose")
        wait_until(lambda: agent.status()["location"] is None)
        act("recover")
        act("halt")
        assert process.stop() == 0
    sent = [message for _, message in delivered(RECORDING)]
    assert sent.count(LOSS) == 1
    assert sent[-1]["accuracy_m"] == 30
    assert sent[-1]["speed_mps"] == 0
    assert f"{len(sent)} accepted" in process.output  # The hand's own ping does not count.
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
        assert latitude() is None
        assert "a client has sent a fix" in caplog.text
        assert proxy.control("recover")["hand"]["lat"] == 5
        wait_until(lambda: latitude() == 5)
    latitudes = [lat for lat, _ in groupby(message["lat"] for _, message in delivered(RECORDING))]
    assert latitudes[:3] == [1, None, 3]
    assert latitudes[-3:] == [3.00000899, None, 5]


def test_undo_switches_a_fault_back_and_the_route_names_those_that_stand(agent):
    with scproxy.Proxy(RECORDING, to=agent.port, faults=plan("loss", start="manual")) as proxy:
        proxy.control("goto", "1,2")
        proxy.control("travel", "5km@0")
        assert proxy.control("start", "fault")["hand"]["undo"] == "start fault"

        status = proxy.control("undo")
        assert not status["faults"]["fault"]["active"]
        assert status["hand"]["undone"] == "start fault"
        assert status["hand"]["destination"]

        proxy.control("noise", 3)
        proxy.control("start", "fault")
    saved = proxy.control("route")["route"]
    assert [line for line in saved.splitlines() if "#" in line] == ["# by hand: noise 3", "# by hand: start fault"]
    assert route(saved).timeline.track.values[-1, 0] < 1.001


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
