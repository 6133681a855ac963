"""With random faults, stops, seeks and failing targets, what a replay says equals what its targets have logged."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import groupby, pairwise
from pathlib import Path
from random import Random

import pytest

import scproxy
from scproxy.recording.reader import Recording
from scproxy.recording.tally import tally_recording
from tests import agents
from tests.player.helpers import DATE, DETACH, lines_of, slow_climb, target
from tests.support import plan, wait_until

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
ACTIONS = [
    "loss",
    "freeze",
    "stall",
    {"noise": {"std": 5}},
    {"drop": {"probability": 0.4}},
    {"refuse": {"probability": 0.3}},
    {"duplicate": {"probability": 0.3}},
    {"delay": {"latency": 2.3, "jitter": 1}},
    {"delay": {"latency": 0.4}},
]


def check_each(check, seeds):
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(check, seeds, timeout=120))


def check_counts(path, outcome):
    tally = tally_recording(Recording(Path(path)))
    assert tally.accepted == outcome.commands_accepted
    assert tally.refused == outcome.refusals
    assert tally.refused_by_faults == outcome.refusals_by_faults
    assert tally.unanswered == outcome.commands_unanswered
    assert tally.skipped == outcome.commands_skipped


def accepted_lines(lines):
    """The commands that the file says the target took."""
    return [
        command
        for command, reply in pairwise(lines)
        if command["kind"] == "command" and "by" not in reply and reply.get("msg") == {"ok": True}
        if reply["kind"] == "response"
    ]


def value_of(line):
    return line.get("sent", line["msg"])


def check_run_to_random_targets(seed):
    random = Random(seed)
    seconds = random.choice([1, 7, 40, 700])
    passes = random.choice([1, 1, 2])
    kinds = random.choices(KINDS, k=random.choice([1, 1, 2, 3]))
    reconnect = "returns" in kinds or random.random() < 0.3
    faults = scproxy.Faults(noise=random.choice([None, 3]), seed=seed)
    with ExitStack() as stack:
        targets = [stack.enter_context(target(kind, random.randint(0, seconds))) for kind in kinds]
        replay = scproxy.Replay(
            slow_climb(seconds),
            to=[each.port for each in targets],
            speed=random.choice(["max", seconds * 20]),
            loop=passes,
            faults=faults,
            timeout=1.5 if "hangs" in kinds else 20,
            reconnect=reconnect,
            reconnect_timeout=1,
            output=f"{seed}.jsonl",
        )
        result = replay.finish()

    outcomes = result.runs or [result]
    failed = [each for each in outcomes if not each.ok]
    assert result.exit_code == (3 if failed else 0)
    if failed and result.runs:
        assert result.error.startswith(failed[0].label)
    for each, path, outcome in zip(targets, replay.outputs, outcomes, strict=True):
        case = (seed, each.kind, outcome.error)
        lines = lines_of(path)
        assert outcome.agent == f"127.0.0.1:{each.port}"
        assert outcome.ok == (each.kind not in CAUSES), case
        assert [line["t"] for line in lines] == sorted(line["t"] for line in lines), case
        check_counts(path, outcome)
        if each.kind in ("dies", "hangs"):
            assert outcome.commands_accepted == len(each.taken) == each.at, case
            assert outcome.failed_at_s == each.at, case
        if not outcome.ok:
            # One that is waited for fails at last in the handshake.
            assert CAUSES[each.kind] in outcome.error or (reconnect and "did not answer ping" in outcome.error), case
            continue
        commands = [line for line in lines if line["kind"] == "command"]
        played = [line for line in commands if not line.get("resent")]
        assert [round(line["msg"]["lat"] * 100) for line in played] == list(range(seconds + 1)) * passes, case
        assert outcome.commands_sent == len(played), case
        assert each.taken == [value_of(line) for line in commands], case


def test_random_runs_to_random_targets_end_and_tell_the_truth():
    check_each(check_run_to_random_targets, range(36))


def random_faults(random, seed):
    entries = {}
    for number in range(random.randint(1, 3)):
        timing = {"start": random.randrange(60) / 2, "duration": random.randrange(1, 40) / 2}
        if random.random() < 0.1:
            entries[f"entry-{number}"] = {"call": DETACH, **timing}
        else:
            entries[f"entry-{number}"] = {"actions": random.sample(ACTIONS, random.randint(1, 2)), **timing}
    return scproxy.Faults(plan={"scenarios": entries}, seed=seed)


def steer_at_random(replay, random, seconds):
    for _ in range(6):
        here = replay.control("status")["position_s"]
        match random.choice(["play", "play", "seek", "noise", "stop"]):
            case "play":
                replay.play_until(min(here + random.randrange(40) / 4, seconds))
            case "seek":
                replay.seek(random.randrange(4 * seconds) / 4)
            case "noise":
                replay.control("noise", random.choice([0, 3]))
            case "stop":
                replay.control("stop", "entry-0")


def check_steered_run(seed):
    """In lockstep the target knows the run's time, so its log has the times too."""
    random = Random(seed)
    kind = random.choice(["is well", "is well", "returns", "dies", "refuses"])
    options = {"speed": "max", "reconnect": kind == "returns"}
    if random.random() < 0.6:
        options |= {"lockstep": True, "date": DATE}
    faults = random_faults(random, seed)
    with (
        target(kind, random.randrange(25)) as logging,
        scproxy.Replay(slow_climb(40), to=logging.port, faults=faults, output=f"{seed}.jsonl", **options) as replay,
    ):
        with suppress(scproxy.NetworkError):
            steer_at_random(replay, random, 40)
        if random.random() < 0.7:
            replay.finish()

    lines = lines_of(f"{seed}.jsonl")
    accepted = accepted_lines(lines)
    assert [line["t"] for line in lines] == sorted(line["t"] for line in lines), seed
    assert [value_of(line) for line in accepted] == logging.taken, seed
    for line, clock in zip(accepted, logging.taken_at, strict=True):
        if clock and not (line.get("resent") or line.get("restores")):
            assert line["t"] == pytest.approx(clock[0], abs=1e-5), seed
    check_counts(f"{seed}.jsonl", replay.result)


def test_the_saved_run_equals_the_log_of_its_target_in_values_order_and_time():
    check_each(check_steered_run, range(40))


def check_silence(seed):
    random = Random(seed)
    silence = random.choice([0, 10.5])
    entries = plan({"drop": {"probability": 1}}, start=silence, duration=20).plan["scenarios"]
    entries["other"] = {"actions": [{"offset": {"east": 50}}], "start": random.randrange(30), "duration": 4}
    pace = random.choice([{"speed": "max"}, {"speed": 400, "rate": 200}, {"speed": 400, "natural": True}])
    source = scproxy.load(slow_climb(40), start=random.choice([0, 0, 12]))
    faults = scproxy.Faults(plan={"scenarios": entries})
    with target() as logging, scproxy.Replay(source, to=logging.port, faults=faults, **pace) as replay:
        for _ in range(8):
            to = random.randrange(48, 160) / 4
            if to > replay.control("status")["position_s"] and random.random() < 0.6:
                replay.play_until(to)
            else:
                replay.seek(to)
        times = [round(fix["lat"] * 100, 6) for fix, _ in groupby(logging.taken)]
    assert [t for t in times if silence <= t < silence + 20] == [], seed


def test_no_stop_or_seek_breaks_a_silence():
    check_each(check_silence, range(24))


def test_a_run_that_is_cut_short_hears_the_replies_that_are_on_their_way():
    def answer_late(line):
        if b"location" in line:
            heard.append(line)
            wait_until(lambda: has_left)
        return agents.GREETING

    heard = []
    has_left = False
    with agents.answering(answer_late) as port, scproxy.Replay(slow_climb(9), to=port, speed="max") as replay:
        replay.play()
        wait_until(lambda: heard)
        replay.interrupt()
        has_left = True
    assert replay.result.commands_accepted == len(heard) == 10
