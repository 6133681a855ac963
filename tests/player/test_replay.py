import json
import math
import signal
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
import trio

import scproxy
from tests import agents
from tests.support import (
    ROOT,
    STATUS,
    Client,
    delivered,
    encode,
    fix,
    plan,
    posix_only,
    reading,
    run,
    started,
    wait_until,
    write_recording,
    write_scenario,
)

SOURCE = Path("source.json")
NULLS = {"lat": None, "lng": None, "accuracy_m": None}


def received_from(source, read=None, speed="max", **options):
    with agents.spy() as (port, received):
        assert scproxy.replay(scproxy.load(source, **read or {}), to=port, speed=speed, **options).ok
    return [json.loads(line) for line in received]


def climbing(seconds, **baseline):
    """The latitude of each fix is its time."""
    return write_scenario(
        SOURCE,
        [{"at_s": 0, "location": {"lat": 0}}, {"at_s": seconds, "location": {"lat": seconds}}],
        seconds,
        **baseline,
    )


def latitudes(messages):
    return [message["lat"] and round(message["lat"], 6) for message in messages if message["cmd"] == "location"]


def outage(start, end, duration):
    return write_scenario(
        SOURCE, [{"at_s": start, "location": NULLS}, {"at_s": end, "location": {"lat": 1, "lng": 2}}], duration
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


@pytest.mark.parametrize(
    ("greeting", "cause"),
    [
        ({"ok": True, "version": "0.0.9"}, "upgrade it"),
        ({"ok": True, "version": "0.1.0-rc1"}, "upgrade it"),
        (b"HTTP/1.1 400\n", "SensorChaos agent"),
        (None, "did not answer ping"),
    ],
)
def test_an_unfit_agent_is_refused(greeting, cause):
    with agents.answering(lambda _: greeting) as port:
        result = scproxy.replay(climbing(1), to=port, timeout=0.6)
    assert (result.exit_code, result.commands_sent) == (3, 0)
    assert cause in result.error


def test_an_absent_agent_is_one_message_and_still_a_report():
    with agents.nobody() as port:
        done = run("replay", climbing(1), "--to", port, "--report", "report.json", code=3)
    (message,) = done.stderr.splitlines()
    assert message.startswith(f"error: cannot connect to the agent at 127.0.0.1:{port} (connection refused)")
    assert json.loads(Path("report.json").read_text())["commands_sent"] == 0


def test_a_channel_that_the_agent_lacks_is_skipped(caplog):
    with scproxy.Agent(platform="android") as agent:
        result = scproxy.replay(climbing(1, barometer=[1000]), to=agent.port, speed="max")
    assert (result.ok, result.commands_sent, result.commands_skipped) == (True, 2, 21)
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


def test_a_replay_goes_on_past_refusals_and_fails_at_the_end():
    with agents.answering(
        lambda line: {"ok": False, "error": "no\x1b[2J"} if b"location" in line else agents.GREETING
    ) as port:
        done = run("replay", climbing(4), "--to", port, "--speed", "max", code=3)
    assert "sent 5 commands" in done.stdout
    assert "refused 5 commands: no\\x1b[2J" in done.stderr


def test_a_silent_agent_times_out_with_a_bounded_number_in_flight():
    heard = []
    with agents.answering(lambda line: heard.append(line) if b"location" in line else agents.GREETING) as port:
        result = scproxy.replay(write_scenario(SOURCE, duration=5000), to=port, speed="max", timeout=0.6)
    assert "no reply for 0.6 s" in result.error
    assert 100 < len(heard) < 1000


def test_a_slow_agent_misses_nothing_and_the_summary_says_so():
    with agents.answering(lambda _: time.sleep(0.01) or agents.GREETING) as port:
        done = run("replay", climbing(50), "--to", port, "--speed", 1000)
    assert "sent 51 commands" in done.stdout
    assert "could not keep up" in done.stdout and "--rate" in done.stdout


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


async def test_pause_seek_speed_and_resume():
    with agents.spy() as (port, received):
        player = scproxy.Replay(outage(100, 200, 1000), to=port)

        async def until(condition):
            while not condition():
                await trio.sleep(0.005)

        async def steer():
            await until(lambda: received)
            player.control("pause")
            assert player.control("seek", "2:30").items() >= {"position_s": 150, "paused": True}.items()
            await until(lambda: b"null" in received[-1])
            with pytest.raises(scproxy.InputError, match="cannot seek"):
                player.control("seek", "2000")
            player.control("seek", "50")
            await until(lambda: b"null" not in received[-1])
            player.control("seek", "998")
            player.control("speed", "max")
            player.control("resume")

        with trio.fail_after(30):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(steer)
                assert (await player.run()).ok
    assert latitudes(map(json.loads, received))[-5:] == [None, 48, 1, 1, 1]


def test_ctl_steers_a_replay(agent):
    with started(
        "replay", outage(100, 200, 1000), "--to", agent.port, "--control", 0, "--report", "report.json"
    ) as process:
        run("ctl", process.control_port, "seek", 150)
        wait_until(lambda: agent.status()["injecting"] and agent.status()["location"] is None)
        run("ctl", process.control_port, "note", "dark")
        run("ctl", process.control_port, "speed", "2000x")
        assert process.wait() == 0
    assert [note["text"] for note in json.loads(Path("report.json").read_text())["notes"]] == ["dark"]


@pytest.mark.parametrize("reconnect", [False, True])
def test_an_agent_that_is_killed_and_restarted(reconnect):
    source = climbing(20, magnetometer=[1, 2, 3], update_intervals_ms={"location": 1000, "sensors": 100_000})
    with started("agent", "--listen", 0) as first:
        port, extra = first.port, ["--reconnect"] * reconnect
        with started(
            "replay", source, "--to", port, "--speed", 20, "--assert-no-crash", "--report", "report.json", *extra
        ) as process:
            with Client(port) as client:
                wait_until(lambda: (client.ask(STATUS)["status"]["location"] or fix(0))["lat"] >= 3)
            first.popen.kill()
            first.wait()
            process.expect("lost the connection")
            with scproxy.Proxy("second.jsonl", listen=port, to="sim"):
                assert process.wait() == 1
    report = json.loads(Path("report.json").read_text())
    assert (report["connection_drops"], report["assertions"][0]["passed"], report["error"] is None) == (
        1,
        False,
        reconnect,
    )
    if reconnect:
        resumed = [message for _, message in delivered(Path("second.jsonl"))]
        assert resumed[1] == reading("magnetometer", 1, 2, 3)
        assert 3 <= latitudes(resumed)[0] < 20
        assert latitudes(resumed)[1:] == list(range(math.floor(latitudes(resumed)[0]) + 1, 21))


def test_reconnect_gives_up():
    with agents.nobody() as port:
        assert scproxy.replay(climbing(1), to=port, reconnect=True, reconnect_timeout=0.6).exit_code == 3


@pytest.mark.parametrize(("scenario", "code"), [("degrade-and-loss", 0), ("spoofing-drift", 1)])
def test_assertions_for_ci(scenario, code):
    for _ in range(2):
        run(
            "replay",
            ROOT / f"scenarios/{scenario}.json",
            "--to",
            "sim",
            "--speed",
            "max",
            "--junit",
            "junit.xml",
            "--assert-max-position-error-km",
            0.5,
            "--assert-no-crash",
            "--report",
            "report.json",
            "--exit-code-on-fail",
            code=code,
        )
    report = json.loads(Path("report.json").read_text())
    assert report["assertions"][0]["value"] == pytest.approx(1.14 if code else 0.111, abs=0.01)
    assert set(report["reply_time_ms"]) == {"p50", "p95", "p99", "max"}
    suite = ElementTree.parse("junit.xml").getroot()
    assert (len(suite.findall(".//testcase")), len(suite.findall(".//failure"))) == (3, code)


def test_a_report_never_replaces_another_file():
    Path("mine.json").write_text("{}")
    for report in ("mine.json", climbing(1)):
        with pytest.raises(scproxy.InputError):
            scproxy.replay(SOURCE, to="sim", report=report)


@pytest.mark.parametrize(
    "faults",
    [
        plan("corrupt", duration=5),
        plan("refuse", duration=5),
        plan("stall", duration=8),
        plan("stall"),
        plan("split", duration=1),
        plan({"delay": {"latency": 0.8}}),
        plan(start=2, duration=3, call={"path": "communication.a.detach", "stop_path": "communication.a.attach"}),
    ],
    ids=lambda faults: str(faults.plan["scenarios"]["fault"])[:40],
)
def test_its_own_faults_do_not_fail_a_replay(faults):
    result = scproxy.replay(climbing(10), to="sim", speed=10, faults=faults, timeout=0.6, assert_no_crash=True)
    assert result.ok, result.error
    assert result.fault_events


def test_after_a_detachment_the_run_goes_on_from_the_current_state():
    faults = plan(start=2.5, duration=2, call={"path": "communication.a.detach", "stop_path": "communication.a.attach"})
    assert latitudes(received_from(climbing(6), faults=faults)) == [0, 1, 2, 4, 5, 6]


DETACH = {"path": "communication.a.detach", "stop_path": "communication.a.attach"}


def test_a_detachment_changes_no_draw_and_overlapping_ones_last_to_the_end_of_the_longest():
    clean = received_from(climbing(8), faults=scproxy.Faults(noise=5, seed=1))
    entries = {
        "long": {"start": 1.5, "duration": 4, "call": DETACH},
        "short": {"start": 2.5, "duration": 1, "call": DETACH},
    }
    assert (
        received_from(SOURCE, faults=scproxy.Faults(plan={"scenarios": entries}, noise=5, seed=1))
        == clean[:2] + clean[5:]
    )


def test_a_run_that_ends_detached_still_needs_a_last_ping():
    greetings = iter([agents.GREETING])
    with agents.answering(lambda line: next(greetings, None) if b"ping" in line else {"ok": True}) as port:
        result = scproxy.replay(
            climbing(3), to=port, speed="max", faults=plan(start=1, call=DETACH), assert_no_crash=True, timeout=0.6
        )
    assert result.exit_code == 1


def test_a_delay_neither_hides_a_silent_agent_nor_counts_against_a_quick_one():
    delay = plan({"delay": {"latency": 1}})
    with agents.answering(lambda line: None if b"location" in line else agents.GREETING) as port:
        assert (
            "no reply" in scproxy.replay(climbing(5), to=port, speed=20, loop=math.inf, faults=delay, timeout=0.5).error
        )
    assert scproxy.replay(climbing(1), to="sim", speed=20, faults=delay).overrun_s < 1  # Less than the delay itself.


def test_a_stall_longer_than_the_window_does_not_hang():
    assert scproxy.replay(write_scenario(SOURCE, duration=70_000), to="sim", speed="max", faults=plan("stall")).ok


def test_a_seek_keeps_what_was_started_or_stopped_by_hand():
    entries = {
        "on": {"actions": ["loss"]},
        "drift": {"start": "manual", "duration": 5, "actions": [{"drift": {"north": 111_195.08}}]},
    }
    with agents.spy() as (port, received):
        player = scproxy.Replay(
            write_scenario(SOURCE, duration=100),
            to=port,
            speed="max",
            faults=scproxy.Faults(plan={"scenarios": entries}),
        )
        for action in (("seek", 80), ("stop", "on"), ("start", "drift"), ("seek", 0)):
            player.control(*action)
        assert trio.run(player.run).ok
    assert latitudes(map(json.loads, received))[:7] == [48, 49, 50, 51, 52, 48, 48]


@posix_only
def test_an_interrupted_replay_exits_130_with_its_report(agent):
    with started("replay", climbing(5), "--to", agent.port, "--report", "report.json", "--loop") as process:
        wait_until(lambda: agent.status()["injecting"])
        assert process.stop(signal.SIGINT) == 130
    assert json.loads(Path("report.json").read_text())["interrupted"]


def test_the_help_lists_each_option_under_its_topic():
    topics = {part.split(":")[0]: part for part in run("replay", "--help").stdout.split("\n\n")}
    assert "--lockstep" in topics["Pace"] and "--faults" in topics["Faults"]
    assert "--move-to" in topics["Reading the sources"] and "--help" not in topics["Reading the sources"]
