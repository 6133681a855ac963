"""What a replay sends of a source, and at what pace."""

import json
import signal
import time
from pathlib import Path

import scproxy
from tests import agents
from tests.player.helpers import SOURCE, climbing, climbing_slowly, latitudes, outage, received_from, slow_climb
from tests.support import (
    Client,
    encode,
    fix,
    posix_only,
    reading,
    run,
    started,
    wait_until,
    write_recording,
    write_scenario,
)


def test_the_handshake_comes_first_and_nothing_is_sent_early():
    seen = []

    def answer(line):
        seen.append((time.perf_counter(), json.loads(line)["cmd"]))
        return agents.GREETING

    with agents.answering(answer) as port:
        scproxy.replay(climbing(5), to=port, speed="20x")
    assert [command for _, command in seen] == ["ping", "capabilities", *["location"] * 6, "ping"]
    assert all(at - seen[1][0] >= tick / 20 for tick, (at, _) in enumerate(seen[2:-1]))


def test_a_channel_that_the_agent_lacks_is_skipped(caplog):
    with scproxy.Agent(platform="android") as agent:
        result = scproxy.replay(climbing(1, barometer=[1000]), to=agent.port, speed="max")
    assert result.ok
    assert result.commands_sent == 2
    assert result.commands_skipped == 21
    assert "no barometer" in caplog.text


def test_a_recording_plays_byte_for_byte_without_its_refused_commands():
    lines = [
        b'{ "cmd":"location",  "lat":1.50,"lng":2e0,"accuracy_m":5,"x":"\\u00e9" } \r\n',
        encode(fix(lat=99)),
        encode(reading("gyroscope", 0, 0, 1) | {"accuracy": 1}),
    ]
    with scproxy.Proxy("run.jsonl", to="sim") as proxy:
        for line in lines:
            with Client(proxy.port) as client:
                client.finish(line)
    with agents.spy() as (port, received):
        assert scproxy.replay("run.jsonl", to=port).ok
    assert received == [lines[0], lines[2]]


def test_a_replay_from_the_middle_first_sends_every_channel():
    recording = write_recording(
        Path("run.jsonl"), [(0, reading("magnetometer", 1, 2, 3)), *((t, fix(t)) for t in range(40))]
    )
    assert received_from(recording, {"start": 30.5, "end": 32}) == [
        reading("magnetometer", 1, 2, 3),
        fix(30),
        fix(31),
        fix(32),
    ]
    sent = received_from(climbing(40, magnetometer=[1, 2, 3]), {"start": 30, "end": 30})
    assert sent == [fix(30), reading("magnetometer", 1, 2, 3)]


def test_a_short_outage_survives_any_rate():
    assert latitudes(received_from(outage(2, 5, 8), speed=10, rate=1)) == [48, None, 1, 1]


def test_rates_interpolate_a_recording_too():
    recording = write_recording(
        Path("run.jsonl"), [(t, message) for t in range(3) for message in (fix(t / 10_000), reading("barometer", t))]
    )
    sent = received_from(recording, speed=20, rate="40Hz")
    assert latitudes(sent) == [0, 0.00005, 0.0001, 0.00015, 0.0002]
    assert len(sent) == 8
    assert [
        message["values"] for message in received_from(recording, speed=20, sensor_rate=10) if "values" in message
    ] == [[0], [2]]


def test_loops():
    assert latitudes(received_from(climbing(4), {"start": 1, "end": 2}, loop=3)) == [1, 2] * 3


def test_derived_and_scaled_motion(caplog):
    caplog.set_level("INFO")
    westbound = write_scenario(
        SOURCE, [{"at_s": 0, "location": {"lat": 0, "lng": -179.9995}}, {"at_s": 10, "location": {"lng": 179.9995}}], 10
    )
    assert "speed_mps" not in received_from(westbound)[0]
    assert "--derive-motion" in caplog.text
    sent = received_from(westbound, {"derive_motion": True}, speed=100, scale_speed=True)
    assert [(message["bearing_deg"], round(message["speed_mps"])) for message in sent] == [(270, 1112)] * 11


def test_natural_keeps_each_channel_at_its_own_rate_with_the_speed_of_the_track(caplog):
    caplog.set_level("INFO")
    fixes = [(t, fix(t * 7.5 / 111_195, speed_mps=7.5)) for t in range(101)]
    recording = write_recording(
        Path("run.jsonl"),
        sorted([*fixes, *((n / 4, reading("barometer", n)) for n in range(401))], key=lambda pair: pair[0]),
    )
    with agents.spy() as (port, received):
        scproxy.replay(recording, to=port, speed=100, natural=True)
        assert "--natural" not in caplog.text
        sent = [json.loads(line) for line in received]
        scproxy.replay(recording, to=port, speed=1000)
        assert "--natural" in caplog.text
    track = [(round(each["speed_mps"]), each["bearing_deg"]) for each in sent if "lat" in each]
    assert track == [(750, 0)] * 2
    assert len(sent) == 2 + 5


def test_a_slow_agent_misses_nothing_and_the_summary_says_so():
    def answer_slowly(line):
        time.sleep(0.01)
        return agents.GREETING

    with agents.answering(answer_slowly) as port:
        done = run("replay", climbing(50), "--to", port, "--speed", 1000)
    assert "sent 51 commands" in done.stdout
    assert "could not keep up" in done.stdout
    assert "--rate" in done.stdout


def test_our_own_slowness_is_lateness_and_no_pause_or_timeout():
    def dawdle(command, t, random):
        time.sleep(0.7)
        return command

    slow = scproxy.Faults(custom=[dawdle])
    result = scproxy.replay(slow_climb(1), to="sim", speed=10, faults=slow, timeout=0.5)
    assert result.ok
    assert not result.kept_up
    assert result.overrun_s > 1
    assert result.lateness_ms["max"] > 1000


@posix_only
def test_time_in_which_the_process_stood_still_is_a_pause():
    def answer(line):
        time.sleep(0.003)
        return agents.GREETING

    source = climbing_slowly(600, update_intervals_ms={"location": 10})
    with (
        agents.answering(answer) as port,
        started("replay", source, "--to", port, "--timeout", 1, "--control", 0) as process,
    ):
        with Client(process.control_port) as control:

            def position():
                return control.ask({"cmd": "status"})["status"]["position_s"]

            before = wait_until(position)
            process.popen.send_signal(signal.SIGSTOP)
            time.sleep(2.5)
            process.popen.send_signal(signal.SIGCONT)
            wait_until(lambda: position() > before + 0.2)
            assert position() < before + 2.5
        assert process.stop() == 130


def test_smooth_is_for_the_sources_that_can_take_it():
    Path("a.route").write_text("goto 48,11\ntravel 48.0003,11 30km/h\n")
    run("replay", "a.route", climbing_slowly(1), "--smooth", "--to", "sim", "--speed", "max")
    assert "--smooth is for" in run("replay", SOURCE, "--smooth", "--to", "sim", code=2).stderr
