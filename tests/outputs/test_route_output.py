"""Any source as a route, judged by `oracle` on the file as written."""

import json
import logging
import math
import random
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scproxy
from tests import oracle
from tests.outputs.random_runs import random_run
from tests.support import LOSS, ROOT, SHARED, fix, needs_shared, played, reading, run, write_recording, write_scenario

RECORDING = Path("run.jsonl")
ROUTE = Path("out.route")
METRE = 1 / 111_195
DRIVE = """goto 48.1352,11.573
travel 305m@0 410m@90 155m@180 43km/h
note at the gate
wait 30
travel 200m@180 30km/h
lose
travel 150m@180 30km/h
recover
travel 100m@180 30km/h"""


def as_route(source, **options):
    scproxy.convert(source, ROUTE, force=True, **options)
    return ROUTE.read_text().splitlines()


def actions(lines):
    return [line.split()[0] for line in lines]


def test_a_drive_with_two_corners_a_wait_and_a_loss_is_a_few_lines():
    scproxy.convert(scproxy.route(DRIVE), RECORDING)
    lines = as_route(RECORDING)
    assert len(lines) < 15
    assert lines[0] == "goto 48.1352,11.573"
    assert {"note at the gate", "lose", "recover"} <= set(lines)
    oracle.assert_route_bound(ROUTE.read_text(), played(RECORDING))
    assert scproxy.diff(RECORDING, ROUTE, only="position,accuracy").same
    assert scproxy.load(ROUTE).timeline.notes == scproxy.load(RECORDING).timeline.notes


def test_a_capture_of_that_drive_at_one_fix_a_second_is_a_few_lines_too():
    generator = random.Random(1)
    at_whole_seconds = [(t, message) for t, message in played(scproxy.route(DRIVE)) if t % 1 == 0 or message == LOSS]
    samples = [(round(t + generator.uniform(0, 0.003), 6) if t else 0, message) for t, message in at_whole_seconds]
    lines = as_route(write_recording(RECORDING, samples))
    assert len(lines) < 15
    oracle.assert_route_bound(ROUTE.read_text(), samples)


@settings(max_examples=40)
@given(st.integers(0, 10**9), st.sampled_from([2, 2, 0.05, 25]))
def test_the_bound_holds_for_any_run(seed, tolerance):
    samples = [(t, message) for t, message in random_run(seed) if message["cmd"] == "location"]
    if all(message == LOSS for _, message in samples):
        return
    written = scproxy.convert(write_recording(RECORDING, samples), ROUTE, tolerance=tolerance, force=True)
    assert written.max_error["position"] <= tolerance
    oracle.assert_route_bound(ROUTE.read_text(), samples, tolerance)
    assert not re.search(r"\.\d{9}[, ]", ROUTE.read_text())


def test_jumps_waits_accuracy_and_notes_keep_their_times():
    samples = [(0, fix(48)), (10.25, fix(49, accuracy_m=30)), (20, LOSS), (30, fix(50, accuracy_m=30))]
    write_recording(RECORDING, samples, end=45)
    with RECORDING.open("a") as file:
        file.write(json.dumps({"t": 45, "kind": "note", "text": "two\nlines # kept"}) + '\n{"t":45,"kind":"end"}\n')
    assert as_route(RECORDING) == [
        "goto 48,11",
        "wait 10.25",
        "goto 49,11",
        "accuracy 30",
        "wait 9.75",
        "lose",
        "wait 10",
        "goto 50,11",
        "recover",
        "wait 15",
        "note two lines # kept",
    ]


def test_a_parked_receivers_drift_is_a_wait():
    generator = random.Random(2)
    samples = [(t, fix(48 + generator.uniform(-0.7, 0.7) * METRE)) for t in range(300)]
    assert actions(as_route(write_recording(RECORDING, samples))) == ["goto", "wait"]


def test_a_few_centimetres_beside_a_wait_take_no_line():
    samples = [(t, fix(48 + 10 * min(t, 5) * METRE)) for t in range(11)]
    samples.append((10.1, fix(48 + 50.05 * METRE)))
    assert actions(as_route(write_recording(RECORDING, samples))) == ["goto", "travel", "wait"]


def test_a_long_straight_line_of_a_scenario_is_followed_between_its_keyframes():
    keyframes = [{"at_s": 0}, {"at_s": 2000, "location": {"lng": 11.6, "accuracy_m": 9}}]
    source = write_scenario(Path("east.json"), keyframes, duration=2000)
    assert len(as_route(source)) < 20
    oracle.assert_route_bound(ROUTE.read_text(), played(source))


@pytest.mark.parametrize("name", ["tunnel-multi-sensor.json", "jamming.json", "delivery.route"])
def test_the_examples_play_the_same_positions(name):
    source = ROOT / "scenarios" / name
    as_route(source)
    assert scproxy.diff(source, ROUTE, only="position").same


def test_a_message_names_what_a_route_cannot_carry():
    samples = [(0, reading("barometer", 990)), *((t, fix(altitude_m=500, speed_mps=0)) for t in (4, 5, 6))]
    done = run("convert", write_recording(RECORDING, samples), "-o", ROUTE, "--name", "Lift\ngoto 1,1")
    assert "1 sensor reading, 3 altitudes, 3 stated speeds" in done.stderr
    assert "first 4 s are a loss" in done.stderr
    assert ROUTE.read_text().splitlines() == [
        "# Lift\\ngoto 1,1",
        "lose",
        "goto 48,11",
        "wait 4",
        "recover",
        "wait 2",
    ]


def test_a_slow_client_comes_out_as_jumps_and_the_message_names_the_remedy(caplog):
    write_recording(RECORDING, [(3 * n, fix(48 + 30 * n * METRE)) for n in range(10)])
    with caplog.at_level(logging.WARNING):
        assert actions(as_route(RECORDING)).count("goto") == 10
    [hold_after] = re.findall(r"--hold-after (\d+)", caplog.text)
    assert actions(as_route(scproxy.load(RECORDING, hold_after=hold_after))) == ["goto", "travel"]


def test_a_source_without_fixes_makes_no_route():
    write_recording(RECORDING, [(0, reading("barometer", 990)), (1, LOSS)])
    with pytest.raises(scproxy.InputError, match="has no fixes"):
        as_route(RECORDING)
    assert not ROUTE.exists()

    hidden_fix = [{"at_s": 0, "location": place} for place in ({"lat": 1}, dict.fromkeys(["lat", "lng", "accuracy_m"]))]
    with pytest.raises(scproxy.InputError, match="has no fixes"):
        as_route(write_scenario(Path("lost.json"), hidden_fix))


def test_a_fix_that_shares_its_millisecond_with_a_loss_or_a_jump_is_kept():
    lost = scproxy.route("goto 1,2\nlose", cut="0..0.0012")
    assert actions(as_route(lost)) == ["goto", "wait", "lose"]
    assert [message["lat"] for _, message in played(ROUTE)] == [1, None]

    jumping = scproxy.route("goto 1,2\ngoto 3,4\nwait 1", cut="0..0.9995")
    assert as_route(jumping)[:3] == ["goto 1,2", "wait 0.001", "goto 3,4"]
    assert scproxy.diff(jumping, ROUTE, only="position").same


def test_a_batch_of_fixes_in_one_millisecond_does_not_delay_what_follows():
    times = [*(n / 50_000 for n in range(30)), 0.02, 1]
    rows = "".join(f"{1_700_000_000 + t:.6f},{48 + 10 * n * METRE},11\n" for n, t in enumerate(times))
    Path("batch.csv").write_text(f"time,lat,lng\n{rows}")
    as_route("batch.csv")
    assert scproxy.diff(*(scproxy.load(each, start=0.02) for each in ("batch.csv", ROUTE)), only="position").same


def test_leaving_a_short_wait_between_two_seconds_is_no_jump():
    metres = [0, 0, 0, 0, 11, 22]
    write_recording(RECORDING, [(n / 10, fix(48 + each * METRE)) for n, each in enumerate(metres)])
    as_route(RECORDING)
    assert scproxy.diff(RECORDING, ROUTE, only="position").same


def test_mutate_writes_every_noisy_fix():
    source = scproxy.route("goto 48,11\ntravel 200m@0 10m/s")
    faults = scproxy.Faults(noise=5, seed=1)
    assert scproxy.mutate(source, ROUTE, faults).lines == 21
    oracle.assert_route_bound(ROUTE.read_text(), played(source, faults), tolerance=0.002)
    with pytest.raises(scproxy.InputError, match="cannot carry --drop"):
        scproxy.mutate(source, "dropped.route", scproxy.Faults(drop=0.5))


@needs_shared
def test_a_real_track_is_within_the_bound():
    source = scproxy.load(SHARED / "traces/gpx/long-maemo-moscow.gpx")
    as_route(source)
    track = source.timeline.track
    rows = zip(track.t.tolist(), track.values.tolist(), strict=True)
    samples = [(t, LOSS if math.isnan(row[0]) else fix(row[0], row[1], accuracy_m=row[2])) for t, row in rows]
    oracle.assert_route_bound(ROUTE.read_text(), samples)
