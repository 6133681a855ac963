"""`hunt` from Python and from the command line."""

import json
import logging
import os
import random
import signal
import subprocess
import sys
from itertools import count, pairwise
from pathlib import Path

import pytest

import scproxy
from tests.support import (
    delivered,
    fix,
    plan,
    played,
    posix_only,
    read_events,
    run,
    started,
    wait_until,
    write_recording,
)

NORTH = 1 / 111_195


def drive(fixes=600):
    return write_recording(Path("drive.jsonl"), [(t, fix(48 + 10 * t * NORTH)) for t in range(fixes)])


def fixes(source):
    return delivered(source.paths[0])


def strays(limit_m):
    def test(source):
        assert all(abs(each["lng"] - 11) < limit_m * 1.5 * NORTH for _, each in fixes(source)), "off the road"

    return test


def changed(path):
    return [event for event in read_events(path, "command") if "sent" in event or "by" in event]


READING_SCRIPT = """
import json, os, sys, time
events = [json.loads(line) for line in open(sys.argv[1])]
lines = [event for event in events if event.get("kind") == "command"]
"""


def script(body):
    """A test command. `lines` are the commands of its recording."""
    Path("check.py").write_text(READING_SCRIPT + body)
    return ["--", sys.executable, "-S", "check.py", "{}"]


def but_for(t, commands):
    return [(time, message) for time, message in commands if time != t]


def test_one_bad_fix_is_left_and_it_is_the_one_that_its_seed_gives():
    result = scproxy.hunt(drive(), scproxy.Faults(noise=5), strays(18), output="bug.jsonl")

    [bad] = changed(result.output)
    assert (bad["t"], bad["sent"]) in played("drive.jsonl", scproxy.Faults(noise=5, seed=result.seed))
    assert but_for(bad["t"], delivered(result.output)) == but_for(bad["t"], played("drive.jsonl"))
    assert result.runs - 1 - result.seed <= 40
    assert result.failure.how == "AssertionError"
    assert result.stretches[0].changes[0].t == bad["t"]
    assert not result.flaky

    [note] = read_events(result.output, "note")
    assert note["t"] == bad["t"]
    assert note["text"].startswith("hunt: 1 fix changed, ")
    assert scproxy.lint(result.output, ignore=["no-ping"]) == []


def test_a_gap_is_cut_to_the_length_that_is_too_long():
    def test(source):
        assert all(b - a < 8 for (a, _), (b, _) in pairwise(fixes(source)))

    faults = scproxy.Faults(noise=3, plan=plan({"drop": {"probability": 0.2, "burst": 6}}).plan)
    result = scproxy.hunt(drive(), faults, test, output="bug.jsonl")
    assert [event["sent"] for event in changed(result.output)] == [None] * 7
    assert str(result.stretches[0]) == "7 fixes dropped in 6 s"


def test_a_loss_and_a_delay_are_changes_too():
    def never_lost(source):
        assert all(each["lat"] for _, each in fixes(source))

    def punctual(source):
        assert all(t % 1 == 0 for t, _ in fixes(source) if t > 20)

    lost = scproxy.hunt(drive(60), plan("loss", start=20.5, duration=9), never_lost, output="lost.jsonl")
    assert [(each.changes[0].t, str(each)) for each in lost.stretches] == [(20.5, "signal lost")]
    late = scproxy.hunt("drive.jsonl", plan({"delay": {"latency": 2.5}}), punctual, output="late.jsonl")
    assert [str(each) for each in late.stretches] == ["1 fix delayed"]
    times = [event["t"] for event in read_events(late.output)]
    assert times == sorted(times)


def test_earlier_faults_of_the_source_stay_and_its_times_hold_under_start():
    scproxy.mutate(drive(100), "field.jsonl", scproxy.Faults(noise=1, seed=5))
    source = scproxy.load("field.jsonl", start=40)
    result = scproxy.hunt(source, plan({"offset": {"east": 90}}, start=70, duration=5), strays(50), output="bug.jsonl")
    assert result.start == 40
    assert [each["t"] for each in changed(result.output)] == [30]
    assert delivered(result.output)[:30] == played("field.jsonl", start=40)[:30]


def test_another_kind_of_failure_is_not_taken_for_the_same():
    def test(source):
        far = [t for t, each in fixes(source) if each["lng"] != 11]
        if len(far) >= 3:
            pytest.fail("three")
        if far:
            raise KeyError

    result = scproxy.hunt(drive(50), scproxy.Faults(noise=5), test, output="bug.jsonl")
    assert len(changed(result.output)) == 3
    assert result.failure.how == "Failed"


@pytest.mark.parametrize("failing", [{1}, {1, 2, 3}, set(range(1, 99))], ids=["once", "for a while", "from then on"])
def test_a_flaky_test_is_named_and_nothing_is_written(failing):
    runs = count()

    def test(source):
        assert next(runs) not in failing

    with pytest.raises(scproxy.InputError, match="flaky"):
        scproxy.hunt(drive(50), scproxy.Faults(noise=5), test, output="bug.jsonl")
    assert not Path("bug.jsonl").exists()


@pytest.mark.parametrize("flake", ["fails", "passes"])
def test_a_real_bug_is_found_although_one_run_in_ten_flakes(flake):
    source = drive(60)
    faults = plan({"offset": {"east": 90}}, start=30, duration=1).plan
    flaky_hunts = 0
    for seed in range(12):
        chance = random.Random(seed)

        def test(source, chance=chance):
            if chance.random() >= 0.1:
                strays(50)(source)
            elif flake == "fails":
                raise AssertionError("a flake")

        result = scproxy.hunt(source, scproxy.Faults(noise=1, plan=faults), test, output="bug.jsonl", force=True)

        assert 30 in [event["t"] for event in changed(result.output)]
        flaky_hunts += result.flaky
    assert flaky_hunts > 0


def test_two_flakes_in_a_row_on_the_clean_run_do_not_end_the_hunt():
    runs = count()
    faults = plan({"offset": {"east": 90}}, start=30, duration=1)

    def test(source):
        assert next(runs) not in (0, 1)
        strays(50)(source)

    result = scproxy.hunt(drive(60), faults, test, output="bug.jsonl")

    assert result.flaky
    assert 30 in [event["t"] for event in changed(result.output)]


def test_without_faults_the_journey_is_cut():
    points = [(t, fix(48 + 10 * t * NORTH, 11.01 if t == 400 else 11)) for t in range(600)]

    def never_jumps(source):
        assert all(b["lng"] <= a["lng"] for (_, a), (_, b) in pairwise(fixes(source)))

    result = scproxy.hunt(write_recording(Path("field.jsonl"), points), None, never_jumps, output="short.jsonl")
    assert (result.start, result.end) == (399, 400)
    assert result.seed is None
    assert delivered(result.output) == [(0, points[399][1]), (1, points[400][1])]


def needs(first, last):
    def test(source):
        assert not first <= len(fixes(source)) <= last

    return test


async def never_runs(source):
    raise AssertionError


@pytest.mark.parametrize(
    ("faults", "test", "cause"),
    [
        (scproxy.Faults(noise=5), needs(0, 99), "fails without faults"),
        (None, strays(5), "passes on drive.jsonl as it is"),
        (None, needs(0, 99), "fails on a single fix too"),
        (None, needs(20, 20), "only on the whole journey"),
        (plan("loss", start=500), strays(5), "change no command"),
        (plan({"stall": {}}), strays(5), "live connection"),
        (scproxy.Faults(noise=5), lambda source: False, "must fail by raising"),
        (scproxy.Faults(noise=5), never_runs, "async"),
        (scproxy.Faults(noise=5), lambda source: never_runs(source), "async"),
        (scproxy.Faults(noise=5), lambda source: (yield), "generator"),
        (scproxy.Faults(noise=5), ["no-such-test-program"], "cannot run the test"),
    ],
)
def test_a_hunt_that_can_show_nothing_says_why(faults, test, cause):
    with pytest.raises(scproxy.InputError, match=cause):
        scproxy.hunt(drive(20), faults, test)


def test_seeds_that_give_one_run_are_tried_once(caplog):
    caplog.set_level(logging.WARNING)
    result = scproxy.hunt(drive(20), plan({"offset": {"east": 1}}), strays(5))
    assert not result.found
    assert result.runs == 2
    assert caplog.messages == []


def test_the_command_line_finds_a_run_or_says_that_all_passed():
    test = script(
        "assert os.environ['SCPROXY_SOURCE'] == sys.argv[1]\n"
        "if any(line.get('sent', line['msg'])['lng'] > 11.0001 for line in lines): sys.exit('off \\x1b[2J road')"
    )
    passed = run("hunt", drive(40), "--noise", 0.1, "--seeds", 2, "-o", "bug.jsonl", *test)
    assert "every seed passed: 2 seeds in 4 runs" in passed.stdout
    assert not Path("bug.jsonl").exists()

    found = run("hunt", "drive.jsonl", "--noise", 9, "--seed", 7, "-o", "bug.jsonl", *test, code=1)
    [bad] = changed(Path("bug.jsonl"))
    assert "with 1 change from seed 7" in found.stdout
    assert f"at {bad['t']:g} s near {bad['msg']['lat']:.6f},11.000000: 1 fix changed" in found.stdout
    assert "off \\x1b[2J road" in found.stderr
    assert json.loads(Path("bug.jsonl").read_text().splitlines()[0])["seed"] == 7
    assert "--force" in run("hunt", "drive.jsonl", "--noise", 9, "-o", "bug.jsonl", *test, code=2).stderr


def test_a_test_that_ignores_its_recording_does_not_pass():
    done = run("hunt", drive(5), "--noise", 5, "-o", "bug.jsonl", "--", sys.executable, "-S", "-c", "", code=2)
    assert "does not play its recording" in done.stderr


@posix_only
def test_a_child_that_the_test_leaves_behind_is_ended():
    os.mkfifo("held")
    reading_end = os.open("held", os.O_RDONLY | os.O_NONBLOCK)
    test = script("import subprocess\nsubprocess.Popen(['sleep', '99'], stdout=open('held', 'w'))")

    run("hunt", drive(5), "--noise", 5, "--seeds", 1, "-o", "bug.jsonl", *test)

    def has_no_writer():
        try:
            return os.read(reading_end, 1) == b""
        except BlockingIOError:
            return False

    wait_until(has_no_writer)
    os.close(reading_end)


TEST_WITH_TWO_PHONES = """
import scproxy

def test_on_the_road(phone):
    with scproxy.Agent() as agent, scproxy.Agent() as other:
        phone({source}, to=agent.address, speed="max", output="ours.jsonl", force=True{options}).finish()
        phone("other.jsonl", to=other.address, speed="max", output="theirs.jsonl", force=True).finish()
    assert scproxy.diff("theirs.jsonl", "other.jsonl").same
    assert scproxy.diff("ours.jsonl", "other.jsonl").same
"""
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "scproxy.pytest_plugin", "test_road.py"]
ALONE = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def hunt_with_the_fixture(*, source, options="", code):
    Path("other.jsonl").write_bytes(drive(3).read_bytes())
    Path("test_road.py").write_text(TEST_WITH_TWO_PHONES.format(source=source, options=options))
    Path("plan.json").write_text('{"scenarios": {"off": {"start": 2, "actions": [{"offset": {"east": 90}}]}}}')
    return run("hunt", "drive.jsonl", "--faults", "plan.json", "-o", "bug.jsonl", "--", *PYTEST, code=code, env=ALONE)


def test_the_fixture_plays_the_recording_in_place_of_the_hunted_file():
    Path("tests").mkdir()
    found = hunt_with_the_fixture(source='"tests/../drive.jsonl"', code=1)

    assert [event["t"] for event in changed(Path("bug.jsonl"))] == [2]
    if sys.platform != "win32":  # There the line is for PowerShell.
        repeating_line = found.stdout.splitlines()[-1]
        repeated = subprocess.run(repeating_line, shell=True, env=ALONE, capture_output=True, text=True)
        assert "1 failed" in repeated.stdout


@pytest.mark.parametrize(
    ("source", "options", "advice"),
    [
        ('scproxy.load("drive.jsonl", start=1)', "", "`scproxy hunt`, which has --start"),
        ('scproxy.load("drive.jsonl", reverse=True)', "", "`scproxy hunt`, which has --start"),
        ('"drive.jsonl"', ", faults=scproxy.Faults(noise=1)", "`scproxy hunt`, as --faults"),
    ],
)
def test_options_of_the_tests_own_are_refused(source, options, advice):
    refused = hunt_with_the_fixture(source=source, options=options, code=2)
    assert advice in refused.stderr


def test_a_test_that_hangs_has_failed_in_its_own_way():
    test = script("if any('sent' in line for line in lines): time.sleep(99)")
    found = run("hunt", drive(1), "--noise", 5, "--timeout", 1, "-o", "bug.jsonl", *test, code=1)
    assert "passing its time limit" in found.stdout


@posix_only
def test_ctrl_c_keeps_the_best_so_far_and_ends_the_test():
    test = script(
        "changed = sum('sent' in line for line in lines)\n"
        "if 0 < changed < 20:\n"
        "    print(os.getpid(), file=open('pid', 'w'), flush=True)\n"
        "    time.sleep(99)\n"
        "sys.exit(changed > 0)"
    )
    with started("hunt", drive(60), "--noise", 5, "-o", "bug.jsonl", *test) as hunt:
        pid = int(wait_until(lambda: Path("pid").exists() and Path("pid").read_text()))
        assert hunt.stop(signal.SIGINT) == 130
    assert len(changed(Path("bug.jsonl"))) == 30
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
