"""`noise`, `drop` and `faults` change a running proxy, and its clients stay connected."""

import json
from pathlib import Path

import pytest

import scproxy
from tests.proxy.support import RECORDING
from tests.support import OK, PING, Client, encode, fix, plan, read_events, run, started, wait_until

SHARP = {"override": {"target": "accuracy_m", "value": 1}}


def location(agent):
    return agent.status()["location"]


def test_a_proxy_that_began_without_faults_takes_noise_and_drop(agent):
    with scproxy.Proxy(RECORDING, to=agent.port) as proxy, Client(proxy.port) as client:
        client.ask(fix(1))

        proxy.control("noise", 500)
        assert client.ask(fix(2)) == OK
        assert location(agent)["lat"] != 2

        proxy.control("noise", "0")
        assert client.ask(fix(3)) == OK
        assert location(agent)["lat"] == 3

        proxy.control("drop", 1)
        assert client.ask(fix(4)) == OK
        assert location(agent)["lat"] == 3
    assert [event["action"] for event in read_events(RECORDING, "faults")] == ["noise 500", "noise 0", "drop 1"]
    assert len(read_events(RECORDING, "open")) == 1


def test_a_change_in_the_middle_of_a_line_breaks_nothing(agent):
    with scproxy.Proxy(RECORDING, to=agent.port) as proxy, Client(proxy.port) as client:
        data = encode(PING, fix(1), fix(2))
        client.socket.sendall(data[:30])
        client.reply()

        proxy.control("faults", plan(SHARP).plan)
        client.socket.sendall(data[30:])

        assert [client.reply(), client.reply()] == [OK, OK]
        assert location(agent) == {"lat": 2, "lng": 11, "accuracy_m": 1}
    assert location(agent)["accuracy_m"] == 5


def test_a_new_plan_undoes_the_old_one_and_counts_from_the_change(agent):
    with scproxy.Proxy(RECORDING, to=agent.port, faults=plan("loss")) as proxy, Client(proxy.port) as client:
        client.ask(fix(1))
        proxy.control("faults", plan(SHARP, start=0.2).plan)
        wait_until(lambda: (location(agent) or {}).get("accuracy_m") == 1)

        assert proxy.control("faults", "none")["faults"] == {}
        wait_until(lambda: location(agent)["accuracy_m"] == 5)
    change, _ = read_events(RECORDING, "faults")
    second_start = read_events(RECORDING, "fault")[2]
    assert second_start["t"] - change["t"] >= 0.199


def test_the_first_plan_of_a_proxy_runs_while_its_client_is_silent(agent):
    with scproxy.Proxy(RECORDING, to=agent.port) as proxy, Client(proxy.port) as client:
        client.ask(fix(1))
        proxy.control("faults", plan("loss", start=0.05).plan)
        wait_until(lambda: location(agent) is None)
    assert location(agent)["lat"] == 1


@pytest.mark.parametrize(
    ("action", "argument", "cause"),
    [
        ("noise", "loud", "distance in metres"),
        ("drop", 2, "from 0 to 1"),
        ("faults", "tunel", "did you mean 'tunnel'"),
        ("faults", {"scenarios": {"a": {"actions": ["los"]}}}, "loss"),
        (
            "faults",
            plan(within={"lat": 1, "lng": 2, "radius_m": 3}, call={"path": "communication.a.detach"}).plan,
            "area",
        ),
    ],
)
def test_a_bad_change_changes_nothing(action, argument, cause):
    with scproxy.Proxy(RECORDING, to="sim", faults=plan("loss")) as proxy:
        with pytest.raises(scproxy.InputError, match=cause):
            proxy.control(action, argument)
        assert list(proxy.control("status")["faults"]) == ["fault"]
    assert read_events(RECORDING, "faults") == []


def test_ctl_finds_a_plan_in_its_own_folder_and_the_start_is_said_once():
    Path("plans").mkdir()
    Path("plans/mine.json").write_text(json.dumps({"scenarios": {"blackout": {"actions": ["loss"]}}}))
    with started("record", "--listen", 0, "--to", "sim", "--control", 0, "-o", RECORDING) as process:
        done = run("ctl", process.control_port, "faults", "mine.json", cwd="plans")
        assert process.stop() == 0
    assert json.loads(done.stdout)["faults"]["blackout"]["active"]
    assert len([line for line in process.output.splitlines() if "blackout" in line and "start" in line]) == 1
