"""A replay passes only if its targets got the run, and its account says what they got."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import groupby
from pathlib import Path
from random import Random

import pytest
import trio

import scproxy
from scproxy.player.account import Account, Due
from scproxy.player.output import AccountWriter
from scproxy.player.pending import Pending
from scproxy.protocol.device import Device
from tests import agents
from tests.support import Client, fix, plan, run, started, wait_until, write_recording

# What the error must say of each kind of target. The others must pass.
CAUSES = {
    "dies": "lost the connection",
    "hangs": "no reply for",
    "refuses": "refused 1 command: not this one",
    "passes over one": "no reply to a command",
    "answers one twice": "more replies",
    "answers all twice": "more replies",
}
KINDS = ["is well", "is slow", "returns", *CAUSES]


def climb(seconds, **baseline):
    """The latitude of each fix is a hundredth of its time."""
    timeline = [{"at_s": 0}, {"at_s": seconds, "location": {"lat": seconds / 100}}]
    return {
        "duration_s": seconds,
        "baseline": {"location": {"lat": 0, "lng": 1, "accuracy_m": 5}, **baseline},
        "timeline": timeline,
    }


@contextmanager
def target(kind, at=0):
    """Misbehaves at its fix number `at`. Yields its port, and the log of the fixes that it took."""
    device, taken, seen, broken = Device("any"), [], [], []

    def serve(sock):
        for line in sock.makefile("rb"):
            is_fix, reply = b'"location"' in line, device.answer(line) + b"\n"
            if is_fix and len(seen) == at:
                broken.append(True)
            strikes = is_fix and len(seen) == at
            seen.extend([line] * is_fix)
            if (kind == "dies" and broken) or (kind == "returns" and strikes):
                sock.shutdown(socket.SHUT_WR)
                while sock.recv(65536):
                    pass
                return
            if (kind == "hangs" and broken) or (kind == "passes over one" and strikes):
                continue
            if kind == "refuses" and strikes:
                reply = b'{"ok":false,"error":"not this one"}\n'
            elif is_fix:
                taken.append(json.loads(line))
            time.sleep(0.002 * (kind == "is slow"))
            twice = (kind == "answers one twice" and strikes) or (kind == "answers all twice" and is_fix)
            sock.sendall(reply * (1 + twice))

    with agents.scripted(serve) as port:
        yield port, taken


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()[1:]]


def check_random_run(seed):
    random = Random(seed)
    seconds, passes = random.choice([1, 7, 40, 700]), random.choice([1, 1, 2])
    kinds = random.choices(KINDS, k=random.choice([1, 1, 2, 3]))
    reconnect = "returns" in kinds or random.random() < 0.3
    faults = scproxy.Faults(noise=random.choice([None, 3]), seed=seed)
    with ExitStack() as stack:
        targets = [stack.enter_context(target(kind, random.randint(0, seconds))) for kind in kinds]
        replay = scproxy.Replay(
            climb(seconds),
            to=[port for port, _ in targets],
            speed=random.choice(["max", seconds * 20]),
            loop=passes,
            faults=faults,
            timeout=1.5 if "hangs" in kinds else 20,
            reconnect=reconnect,
            reconnect_timeout=1,
            output=f"{seed}.jsonl",
        )
        result = replay.finish()
    failed = [each for each in result.runs or [result] if not each.ok]
    assert result.exit_code == (3 if failed else 0)
    assert not (failed and result.runs) or result.error.startswith(failed[0].label)
    for kind, (port, taken), path, outcome in zip(kinds, targets, replay.outputs, result.runs or [result], strict=True):
        case = seed, kind, outcome.error
        assert outcome.agent == f"127.0.0.1:{port}"
        assert outcome.ok == (kind not in CAUSES), case
        if not outcome.ok:
            # One that is waited for fails at last in the handshake.
            assert CAUSES[kind] in outcome.error or (reconnect and "did not answer ping" in outcome.error), case
            continue
        lines = lines_of(path)
        commands = [line for line in lines if line["kind"] == "command"]
        played = [line for line in commands if not line.get("resent")]
        assert [round(line["msg"]["lat"] * 100) for line in played] == list(range(seconds + 1)) * passes, case
        assert [line["t"] for line in lines] == sorted(line["t"] for line in lines), case
        assert (outcome.commands_sent, len(taken)) == (len(played), len(commands)), case
        # After a reconnect, the target hears its last value again.
        assert [each for each, _ in groupby(taken)] == [line.get("sent", line["msg"]) for line in played], case


def test_random_runs_to_random_targets_end_and_tell_the_truth():
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(check_random_run, range(36), timeout=120))


def test_a_surplus_reply_does_not_hide_the_refusal_of_the_last_fix():
    device = Device("any")
    special = {0: b'{"ok":true}\n{"ok":true}\n', 0.05: b'{"ok":false,"error":"no"}\n'}
    with agents.answering(lambda line: special.get(json.loads(line).get("lat"), device.answer(line) + b"\n")) as port:
        assert scproxy.replay(climb(5), to=port, speed="max").exit_code == 3


def test_play_until_raises_for_a_refusal_and_for_one_absent_target(agent):
    with target("refuses", 3) as (port, _), scproxy.Replay(climb(60), to=port, speed="max") as replay:
        replay.play_until(2)
        with pytest.raises(scproxy.NetworkError, match="not this one"):
            replay.play_until(30)
    assert (replay.result.exit_code, replay.result.refusals) == (3, 1)
    with agents.nobody() as away, scproxy.Replay(climb(60), to=[agent.port, away], speed="max") as replay:
        with pytest.raises(scproxy.NetworkError, match=f"on 127.0.0.1:{away}: cannot connect"):
            replay.play_until(30)
        assert replay.control("status")["targets"][1]["state"] == "failed"
    assert f"on 127.0.0.1:{away}: cannot connect" in replay.result.error


def test_our_own_slowness_is_lateness_and_no_pause_or_timeout():
    slow = scproxy.Faults(custom=[lambda command, t, random: time.sleep(0.7) or command])
    result = scproxy.replay(climb(1), to="sim", speed=10, faults=slow, timeout=0.5)
    assert (result.ok, result.kept_up) == (True, False)
    assert result.overrun_s > 1 and result.lateness_ms["max"] > 1000


def test_a_recording_that_is_cut_while_it_plays_fails_with_its_report():
    recording = write_recording(Path("run.jsonl"), [(t, fix(t / 100)) for t in range(3000)])
    with scproxy.Replay(recording, to="sim", speed="max", report="report.json") as replay:
        with recording.open("r+b") as file:
            file.truncate(recording.stat().st_size // 2)
        result = replay.finish()
    assert (result.exit_code, json.loads(Path("report.json").read_text())["ok"]) == (3, False)
    assert "run.jsonl" in result.error


def test_a_listener_that_leaves_during_one_source_does_not_keep_the_next_from_an_agent():
    for name in "ab":
        Path(f"{name}.json").write_text(json.dumps(climb(20)))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        feed = probe.getsockname()[1]

    def listen():
        with socket.socket() as listener:
            return listener.connect_ex(("127.0.0.1", feed)) == 0 and listener.makefile("rb").read(1000)

    with agents.spy() as (port, received):
        targets = "--to", f"nmea={feed}", "--to", port
        with started("replay", "a.json", "b.json", *targets, "--speed", 40, "--timeout", 1) as process:
            wait_until(listen)
            assert process.wait() == 3
    assert len(received) == 42


async def test_a_wait_in_a_thread_of_trio_can_be_cancelled(agent):
    async with scproxy.Replay(climb(3600), to=agent.port) as replay:
        with trio.move_on_after(0.1) as scope:
            await trio.to_thread.run_sync(replay.play_until, 3000)
    assert scope.cancelled_caught and replay.result.interrupted


def test_a_fault_ends_with_its_source_on_a_channel_that_the_next_one_lacks(agent):
    first, offset = (
        {"duration_s": 1, "baseline": {"barometer": [1000]}},
        {"offset": {"target": "barometer", "value": 5}},
    )
    result = scproxy.replay([first, climb(5)], to=agent.port, speed="max", faults=plan(offset))
    assert (result.ok, agent.status()["sensors"]) == (True, {"barometer": [1000]})
    assert [event["state"] for event in result.fault_events] == ["start", "stop", "start"]


def test_an_agent_that_restarts_during_a_later_source_gets_every_channel_back():
    first, later = {"duration_s": 1, "baseline": {"barometer": [1000]}}, climb(9)
    later["timeline"].insert(1, {"at_s": 5, "location": {"lat": 0.05}, "note": "half way"})
    with ExitStack() as running:
        port = running.enter_context(scproxy.Agent(platform="any")).port
        with scproxy.Replay([first, later], to=port, speed="max", reconnect=True) as replay:
            replay.play_until("half way")
            running.close()
            with scproxy.Agent(listen=port, platform="any") as restarted:
                assert replay.finish().ok
                assert restarted.status()["sensors"] == {"barometer": [1000]}


def test_an_observer_that_raises_leaves_no_fault_on_the_agent(agent):
    def observer(block):
        if b'"sent"' in block or b'"by":"proxy"' in block:
            raise ValueError("mine")

    proxy = scproxy.Proxy("run.jsonl", to=agent.port, faults=plan({"offset": {"north": 900}}), observer=observer)
    with pytest.raises(ValueError, match="mine"), proxy, Client(proxy.port) as client:
        client.finish(json.dumps(fix(10)).encode() + b"\n")
    assert agent.status()["location"]["lat"] == 10


@pytest.mark.parametrize("mistake", [{"ui": True, "tiles": "junk"}, {"speed": "fast"}, {"control": "192.0.2.1:0"}])
def test_a_bad_option_touches_no_output(mistake):
    Path("keep.jsonl").write_text("mine")
    with pytest.raises(scproxy.InputError):
        scproxy.replay(climb(1), to="sim", output="keep.jsonl", force=True, **mistake)
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


def test_the_saved_run_equals_its_source_and_plays_again():
    Path("climb.json").write_text(json.dumps(climb(20, barometer=[1000])))
    run("replay", "climb.json", "--to", "sim", "--speed", "max", "-o", "plain.jsonl")
    assert scproxy.diff("climb.json", "plain.jsonl").same
    with agents.spy() as (port, first):
        faults = scproxy.Faults(noise=5, drop=0.3, seed=1)
        with scproxy.Replay(
            "climb.json", to=port, speed="max", faults=faults, loop=2, output="faulted.jsonl"
        ) as replay:
            replay.play_until(8)
            replay.seek(3)
            replay.finish()
    with agents.spy() as (port, second):
        scproxy.replay("faulted.jsonl", to=port, speed="max")
    assert second == first
    moves = [(line["t"], line["cause"], line["to"]) for line in lines_of("faulted.jsonl") if line["kind"] == "seek"]
    assert moves == [(0, "source", 0), (8, "seek", 3), (25.000001, "pass", 0)]


def test_faults_and_notes_share_the_clock_of_the_source():
    with scproxy.Replay(climb(10), to="sim", speed="max", loop=2, faults=plan("loss", start=14, duration=5)) as replay:
        replay.play_until(10)
        replay.play_until(4)
        replay.control("note", "dark")
        replay.seek(1)
    when = [(each["t"], each["pass"], each["played_s"]) for each in (*replay.result.fault_events, *replay.result.notes)]
    assert when == [(4, 2, 14)] * 3


def test_a_target_that_dies_in_a_long_gap_ends_the_run_at_once():
    with ExitStack() as running:
        port = running.enter_context(scproxy.Agent()).port
        with scproxy.Replay(write_recording(Path("run.jsonl"), [(0, fix()), (6000, fix())]), to=port) as replay:
            replay.play_until(0)
            replay.play()
            running.close()
            assert wait_until(lambda: replay.result).exit_code == 3


def test_a_delayed_command_is_saved_at_its_own_time_whatever_the_speed():
    faults = plan({"delay": {"latency": 0.1}}, {"drop": {"probability": 0.3}}, start=2, duration=30)
    assert scproxy.replay(climb(20), to="sim", speed="max", faults=faults, output="run.jsonl").ok
    assert [line.get("asked_t", line["t"]) for line in lines_of("run.jsonl") if line["kind"] == "command"] == list(
        range(21)
    )


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_recording_that_cannot_be_written_fails_the_run_in_its_report_too():
    Path("full.jsonl").symlink_to("/dev/full")
    result = scproxy.replay(climb(5), to="sim", speed="max", output="full.jsonl", report="report.json", force=True)
    assert (result.exit_code, json.loads(Path("report.json").read_text())["exit_code"]) == (3, 3)
    assert "full.jsonl: No space" in result.error


def test_a_fault_that_starts_after_the_end_is_named_before_the_run(caplog):
    with scproxy.Replay(climb(5), to="sim", speed="max", faults=plan("loss", start=6)) as replay:
        assert "never came due" in caplog.text
        replay.finish()
    assert caplog.text.count("never came due") == 1


def test_a_jump_stays_a_step_in_the_saved_run():
    scproxy.replay(scproxy.route("goto 1,1\ngoto 1.0001,1"), to="sim", speed="max", output="run.jsonl")
    assert scproxy.load("run.jsonl").whole.jumps == [1]


@pytest.mark.parametrize(("seconds", "is_bridge", "window"), [(0.1, True, 512), (2, True, 8), (2, False, 512)])
def test_only_a_slow_bridge_is_given_few_commands_at_a_time(seconds, is_bridge, window):
    pending = Pending(Account(lambda: (0, 0), print), 0, "target", asks_status=False, is_bridge=is_bridge)
    for _ in range(1200):
        pending.put(Due(0, 0, "location", b"fix", b"fix"))
    for now in range(1, 600):
        pending.take(now, 0)
        pending.answer(b'{"ok":true}', pending.oldest_in_flight.sent_at + seconds)
    pending.take(600, 0)
    assert pending.in_flight == window


def test_reconnecting_in_a_gap_does_not_hide_a_command_that_was_passed_over():
    recording = write_recording(Path("run.jsonl"), [(0, fix(1)), (0.01, fix(2)), (6000, fix(3))])
    with target("passes over one") as (port, taken):
        result = scproxy.replay(recording, to=port, timeout=1.5, reconnect=True)
    assert (taken, "no reply to a command" in result.error) == ([fix(2)], True)


def test_a_reader_of_the_account_that_raises_leaves_no_fault_on_the_agent(agent, monkeypatch):
    def read(self, event):
        if isinstance(event, Due):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(AccountWriter, "read", read)
    result = scproxy.replay(climb(600), to=agent.port, faults=plan({"offset": {"north": 900}}), output="run.jsonl")
    assert (result.exit_code, agent.status()["location"]["lat"], list(Path().iterdir())) == (3, 0, [])
