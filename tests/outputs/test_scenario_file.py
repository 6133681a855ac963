"""The bound, steps and portability, judged by `oracle` on the file as written."""

import json
import math
import random
import re
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scproxy
from scproxy import progress
from scproxy.scenario import compaction
from tests import oracle
from tests.outputs.random_runs import random_run
from tests.support import (
    LOSS,
    ROOT,
    SHARED,
    delivered,
    fix,
    needs_shared,
    played,
    reading,
    run,
    write_recording,
    write_scenario,
)

RECORDING = Path("run.jsonl")
SCENARIO = Path("out.json")


def converted(samples, end=None, **options):
    scproxy.convert(write_recording(RECORDING, samples, end), SCENARIO, force=True, **options)
    return json.loads(SCENARIO.read_text())


def thinning(block_rows, candidates=5):
    """Makes a short run be thinned, as only long ones are by default."""
    effort = compaction._Effort(up_to_size=math.inf, candidates=candidates, beam=2, block_rows=block_rows)
    return patch.object(compaction, "_EFFORTS", [effort])


def assert_only_constant_fields_are_omitted(scenario):
    inherited = oracle.Reading(scenario)
    timeline = scenario["timeline"]
    for before, keyframe, after in zip(timeline, timeline[1:], timeline[2:], strict=False):
        omitted = {*oracle.LOCATION, *oracle.SENSORS} - {*keyframe, *keyframe.get("location", ())}
        for key in omitted:
            values = [inherited.value(key, each["at_s"]) for each in (before, keyframe, after)]
            assert values[1] is None or values[0] == values[1] == values[2], (key, keyframe)


@settings(max_examples=90)
@given(st.integers(0, 10**9), st.sampled_from([1, 1, 1, 0, 0.01, 5, 25]), st.sampled_from([1, 3, 24]))
def test_the_bound_holds_under_both_readings(seed, scale, block_rows):
    samples = random_run(seed)
    tolerances = {field: value * scale for field, value in oracle.TOLERANCES.items()}
    with thinning(block_rows) if block_rows > 1 else nullcontext():
        scenario = converted(samples, tolerance=tolerances)
    oracle.assert_bound(scenario, samples, tolerances)
    assert scproxy.validate(SCENARIO).errors == []
    assert_only_constant_fields_are_omitted(scenario)


@pytest.mark.parametrize("seed", range(12))
def test_a_conversion_passes_diff_against_its_source(seed):
    converted(random_run(seed))
    assert scproxy.diff(RECORDING, SCENARIO).same


def test_a_sample_between_close_keyframes_is_not_lost_to_a_step():
    # The gyroscope needs keyframes 0.8 ms apart; between them the barometer leaves a steady value, on a line.
    samples = [(t, reading("gyroscope", 0, 0, z)) for t, z in ((0, 0), (1, 5), (1.0008, 9), (2, 0))]
    samples += [(t, reading("barometer", p)) for t, p in ((0, 1000), (0.9999, 1000), (1.0004, 1005), (2, 1010))]
    samples = [(t + 0.0005, message) for t, message in sorted(samples, key=lambda sample: sample[0])]
    scenario = converted(samples, tolerance={"barometer": 3})
    assert 1.0004 in [keyframe["at_s"] for keyframe in scenario["timeline"]]


def test_a_bearing_that_leaves_north_right_at_a_keyframe():
    samples = [(t, fix(bearing_deg=bearing)) for t, bearing in ((0, 0), (1, 0), (2.01, 0), (3, 300))]
    oracle.assert_bound(converted(samples, tolerance={"bearing": 0}), samples)


def test_a_late_channel_that_opens_with_a_loss_keeps_its_time():
    converted([(0, reading("barometer", 1000)), (2, LOSS), (3, reading("barometer", 1001)), (6, fix())])
    assert [t for t, message in played(SCENARIO) if message == LOSS] == [2]


def test_manual_moves_stay_steps_with_exact_values():
    places = [(0, fix(48.123456789, 11.1)), (10.000123, fix(48.1235, 11.1)), (20, fix(10, 20))]
    scenario = converted(places, end=30)
    assert scenario["duration_s"] == 30
    assert [(frame["at_s"], frame["location"]["lat"]) for frame in scenario["timeline"]] == [
        (0, 48.12345679), (9.999123, 48.12345679), (10.000123, 48.1235), (19.999, 48.1235), (20, 10),
    ]  # fmt: skip
    assert {message["lat"] for _, message in played(SCENARIO)} == {48.12345679, 48.1235, 10}


def test_steps_of_several_channels_within_a_millisecond_stay_steps():
    samples = []
    for t in (0, 5, 10):
        samples.append((t, fix(lat=t)))
        samples.append((t + 0.0003, reading("barometer", t)))
    converted(samples)
    values = {message["lat"] if "lat" in message else message["values"][0] for _, message in played(SCENARIO)}
    assert values == {0, 5, 10}


def test_a_jump_in_a_steady_stream_is_a_step_and_hold_after_sets_the_gap():
    converted([(t, fix(48 if t < 5 else 49)) for t in range(10)])
    assert oracle.Reading(json.loads(SCENARIO.read_text())).value("lat", 4.9) == 48
    write_recording(RECORDING, [(0, fix(48)), (10, fix(48.0008))])
    scproxy.convert(scproxy.load(RECORDING, hold_after=20), SCENARIO, force=True)
    assert oracle.Reading(json.loads(SCENARIO.read_text())).value("lat", 5) == pytest.approx(48.0004)


@pytest.mark.parametrize(
    ("shape", "most"),
    [
        (lambda n, noise: (0, 0), 2),
        (lambda n, noise: (noise(), noise()), 6),
        (lambda n, noise: (n * 3, n), 2),
        (lambda n, noise: (n, 50 * (n % 2)), 6000),
        (lambda n, noise: (n, 100 * math.sin(n / 50)), 250),
    ],
    ids=["still", "still with jitter", "straight", "zigzag", "bends"],
)
def test_hard_shapes(shape, most):
    generator = random.Random(1)
    metres = (shape(n, lambda: generator.uniform(-0.6, 0.6)) for n in range(6000))
    samples = [(n, fix(north / 111_000, east / 111_000)) for n, (north, east) in enumerate(metres)]
    scenario = converted(samples)
    oracle.assert_bound(scenario, samples)
    assert len(scenario["timeline"]) <= most


def test_a_long_noisy_run_is_thinned_within_the_bound_and_reports_progress():
    generator = random.Random(1)
    samples = [
        (n / 50, reading("barometer", 1000 + math.sin(n / 900) + generator.gauss(0, 0.012))) for n in range(9000)
    ]
    stages = []
    token = progress.listener.set(lambda stage, done, total: stages.append((stage, done <= total)))
    with thinning(block_rows=24, candidates=3):
        scenario = converted(samples)
    progress.listener.reset(token)
    oracle.assert_bound(scenario, samples)
    assert len(scenario["timeline"]) < 40
    assert stages.count(("choosing keyframes", True)) > 10


def test_a_loss_has_no_satellites_and_its_recovery_does_not_inherit_that():
    scenario = converted([(0, fix()), (1, LOSS), (2, fix())])
    assert [frame["location"].get("satellites", "omitted") for frame in scenario["timeline"]] == ["omitted", 0, None]
    assert [message for _, message in played(SCENARIO)] == [fix(), LOSS, fix()]


def test_a_field_that_comes_and_goes_costs_a_keyframe_each_time():
    samples = [(t, fix(48 + t / 1e5, **({"altitude_m": 9} if t % 10 == 5 else {}))) for t in range(31)]
    scenario = converted(samples)
    oracle.assert_bound(scenario, samples)
    assert [frame["at_s"] for frame in scenario["timeline"]] == [0, 5, 6, 15, 16, 25, 26, 30]


def test_the_file_is_one_to_edit():
    samples = [(n / 4, fix(48 + math.sin(n / 20) / 900, 11 + n / 7e4, accuracy_m=4.25)) for n in range(400)]
    scenario = converted(samples)
    assert list(scenario) == ["$schema", "name", "description", "version", "duration_s", "tags", "baseline", "timeline"]
    assert scenario["baseline"]["update_intervals_ms"] == {"location": 250}
    lines = [line for line in SCENARIO.read_text().splitlines() if "at_s" in line]
    assert len(lines) == len(scenario["timeline"]) < 40
    assert not any(re.search(r"\.\d{7}|accuracy", line) for line in lines[1:-1])


def test_only_start_and_end():
    source = ROOT / "scenarios/tunnel-multi-sensor.json"
    part = ["--only", "position,barometer", "--start", 10, "--end", "1:10"]
    result = json.loads(run("convert", source, "-o", SCENARIO, *part, "--tolerance", 5, "--json").stdout)
    scenario = json.loads(SCENARIO.read_text())
    assert set(result["max_error"]) == {"position", "accuracy", "barometer"}
    assert scenario["duration_s"] == 60
    assert result["keyframes"] == len(scenario["timeline"])
    assert [t for t, message in played(SCENARIO) if message == LOSS] == [6]


def gpx_fixes(path):
    """By Unix time, read without the product."""
    point = r'lat="(.+?)" lon="(.+?)">\s*<ele>(.+?)</ele>\s*<time>(.+?)<.*?<sat>(\d+)<.*?<hdop>(.+?)<'
    fixes = {}
    for lat, lng, altitude, when, satellites, hdop in re.findall(point, path.read_text(), re.DOTALL):
        fields = {"altitude_m": float(altitude), "satellites": int(satellites), "accuracy_m": float(hdop) * 5}
        fixes.setdefault(datetime.fromisoformat(when).timestamp(), fix(float(lat), float(lng), **fields))
    return fixes


def last_of_each_millisecond(commands):
    by_millisecond = {round(t * 1e6) // 1000: (t, message) for t, message in commands}
    return list(by_millisecond.values())


@needs_shared
def test_a_real_track_and_its_recorded_replay_convert_within_the_bound():
    track = SHARED / "traces/gpx/long-maemo-moscow.gpx"
    fixes = gpx_fixes(track)
    start = min(fixes)
    result = scproxy.convert(track, SCENARIO)
    assert result.samples == len(fixes) == 2746
    oracle.assert_bound(json.loads(SCENARIO.read_text()), [(t - start, each) for t, each in fixes.items()])

    with scproxy.Proxy(RECORDING, to="sim") as proxy:
        assert scproxy.replay(track, to=proxy.address, speed=800).commands_sent == 2758
    commands = delivered(RECORDING)
    origin = commands[0][0]
    samples = [(round(t - origin, 6), each) for t, each in last_of_each_millisecond(commands)]
    scproxy.convert(RECORDING, SCENARIO, force=True)
    oracle.assert_bound(json.loads(SCENARIO.read_text()), samples)


def test_keyframes_that_only_leaves_empty_are_left_out():
    keyframes = [{"at_s": t, "barometer": [1000 + t % 2]} for t in range(20)]
    keyframes[5]["note"] = "kept"
    keyframes[9]["location"] = {"lat": 48.001}
    source = write_scenario(Path("s.json"), keyframes, duration=20)
    assert scproxy.convert(source, SCENARIO, only="location").keyframes == 3
    assert [frame["at_s"] for frame in json.loads(SCENARIO.read_text())["timeline"]] == [5, 8, 9]
    assert played(SCENARIO) == [(t, message) for t, message in played(source) if message["cmd"] == "location"]

    still = write_scenario(Path("still.json"), keyframes[:5])
    assert scproxy.convert(still, "none.json", only="location").keyframes == 0
    assert played("none.json") == [(t, fix()) for t in range(11)]


@pytest.mark.parametrize(("tolerance", "decimals"), [(2, 8), (0.01, 8), (0.001, 8), (0, 12)])
def test_coordinates_have_eight_decimals_at_most_unless_the_tolerance_is_0(tolerance, decimals):
    samples = [(t, fix(round(48 + math.sin(t) / 1e4, 12), round(11 + t / 7e3, 12))) for t in range(1, 30)]
    converted(samples, tolerance=tolerance)
    coordinates = re.findall(r'"(?:lat|lng)": \d+\.(\d+)', SCENARIO.read_text())
    assert max(map(len, coordinates)) == decimals


def test_a_scenario_can_be_named():
    write_recording(RECORDING, [(0, fix())])
    run("convert", RECORDING, "-o", SCENARIO, "--name", 'To the "café"')
    assert json.loads(SCENARIO.read_text("utf-8"))["name"] == 'To the "café"'
    with pytest.raises(scproxy.InputError, match="no place for --name"):
        scproxy.convert(RECORDING, "out.jsonl", name="lost")
