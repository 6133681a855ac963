"""The bound, steps and portability, judged by `oracle` on the file as written."""

import json
import math
import random
import re
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scproxy
from scproxy import progress
from scproxy.scenario import compaction
from tests import oracle
from tests.support import LOSS, ROOT, SHARED, delivered, fix, needs_shared, played, reading, run, write_recording

RECORDING, SCENARIO = Path("run.jsonl"), Path("out.json")
PLACES = [(48, 11), (0, 179.9995), (-33, -179.9999), (89.99995, 20), (-89.9999, -170), (0, 0)]


def converted(samples, end=None, **options):
    scproxy.convert(write_recording(RECORDING, samples, end), SCENARIO, force=True, **options)
    return json.loads(SCENARIO.read_text())


def wandering_fixes(generator, duration):
    lat, lng = generator.choice(PLACES)
    step, jitter = generator.choice([0.1, 1]), generator.choice([0, 0.5, 3])
    heading, speed, satellites, t = generator.choice([0, 90, 359]), generator.choice([0, 1.5, 30]), 8, 0
    optional = generator.sample(oracle.LOCATION[3:], generator.randrange(5))
    while t < duration:
        chance = generator.random()
        if chance < 0.02:
            lat, lng = generator.choice(PLACES)
        elif chance < 0.04:
            optional = generator.sample(oracle.LOCATION[3:], generator.randrange(5))
        heading = (heading + generator.choice([0, 0, generator.gauss(0, 8), 180 * (chance > 0.97)])) % 360
        lat += (speed * step * math.cos(math.radians(heading)) + generator.gauss(0, jitter)) / 111_000
        if abs(lat) > 90:
            lat, lng = math.copysign(180, lat) - lat, lng + 180
        east = speed * step * math.sin(math.radians(heading)) + generator.gauss(0, jitter)
        lng = oracle.turn(0, lng + east / 111_000 / max(math.cos(math.radians(lat)), 1e-7))
        satellites = max(0, satellites + generator.choice([0, 0, -1, 1]))
        extras = {
            "satellites": satellites,
            "altitude_m": 40 * math.sin(t / 9),
            "speed_mps": max(0, speed + generator.gauss(0, 0.3)),
            "bearing_deg": heading,
        }
        message = fix(lat, lng, accuracy_m=max(0, 4 * math.sin(t / 5)), **{key: extras[key] for key in optional})
        yield t, LOSS if 0.04 < chance < 0.08 else message
        t += generator.choices([step, step * 1.01, 0.002, 7.3], [20, 5, 1, 1])[0]


def wandering_readings(generator, sensor, duration):
    t, step = generator.choice([0.0002, 0.0004, 3]), generator.choice([0.05, 0.2, 1])
    scale, noise = oracle.SENSORS[sensor], generator.choice([0, 0.3, 2])
    while t < duration:
        values = [
            scale * (9 * math.sin(t / (1 + axis)) + generator.gauss(0, noise))
            for axis in range(1 if sensor == "barometer" else 3)
        ]
        yield t, reading(sensor, *values)
        t += generator.choices([step, 4], [60, 1])[0]


def random_run(seed):
    generator = random.Random(seed)
    duration = generator.choice([3, 20, 60])
    samples = list(wandering_fixes(generator, duration))
    for sensor in generator.sample(list(oracle.SENSORS), generator.choice([0, 0, 1, 3])):
        samples += wandering_readings(generator, sensor, duration)
    return sorted(((round(t, 6), message) for t, message in samples), key=lambda sample: sample[0])


@settings(max_examples=90)
@given(st.integers(0, 10**9), st.sampled_from([1, 1, 1, 0, 0.01, 5, 25]), st.sampled_from([1, 3, 24]))
def test_the_bound_holds_under_both_readings(seed, scale, block_rows):
    samples, tolerances = random_run(seed), {field: value * scale for field, value in oracle.TOLERANCES.items()}
    # Only long runs are thinned by default.
    with patch.object(compaction, "_EFFORT", [(math.inf, 5, 2, block_rows)] if block_rows > 1 else compaction._EFFORT):
        scenario = converted(samples, tolerance=tolerances)
    oracle.assert_bound(scenario, samples, tolerances)
    assert scproxy.validate(SCENARIO).errors == []

    # A keyframe omits a field only where that field is constant around it.
    inherited = oracle.Reading(scenario)
    for before, keyframe, after in zip(*(scenario["timeline"][shift:] for shift in range(3)), strict=False):
        for key in {*oracle.LOCATION, *oracle.SENSORS} - {*keyframe, *keyframe.get("location", ())}:
            values = [inherited.value(key, each["at_s"]) for each in (before, keyframe, after)]
            assert values[1] is None or values[0] == values[1] == values[2], (key, keyframe)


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
        (0, 48.123456789), (9.999123, 48.123456789), (10.000123, 48.1235), (19.999, 48.1235), (20, 10),
    ]  # fmt: skip
    assert {message["lat"] for _, message in played(SCENARIO)} == {48.123456789, 48.1235, 10}


def test_steps_of_several_channels_within_a_millisecond_stay_steps():
    samples = [
        (t + lag, make(t)) for t in (0, 5, 10) for lag, make in ((0, fix), (0.0003, lambda t: reading("barometer", t)))
    ]
    converted(samples)
    values = [message.get("lat", *message.get("values", [None])) for _, message in played(SCENARIO)]
    assert set(values) == {0, 5, 10}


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
    with patch.object(compaction, "_EFFORT", [(math.inf, 3, 2, 24)]):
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
    result = json.loads(
        run(
            "convert",
            source,
            "-o",
            SCENARIO,
            "--only",
            "position,barometer",
            "--start",
            10,
            "--end",
            "1:10",
            "--tolerance",
            5,
            "--json",
        ).stdout
    )
    scenario = json.loads(SCENARIO.read_text())
    assert set(result["max_error"]) == {"position", "accuracy", "barometer"}
    assert (scenario["duration_s"], result["keyframes"]) == (60, len(scenario["timeline"]))
    assert [t for t, message in played(SCENARIO) if message == LOSS] == [6]


def test_outputs_are_guarded():
    write_recording(RECORDING, [(0, fix())])
    SCENARIO.write_text("precious")
    Path("link.jsonl").hardlink_to(RECORDING)
    for output, options, cause in [
        (SCENARIO, {}, "--force"),
        ("link.jsonl", {"force": True}, "is an input"),
        ("out.txt", {}, "use one of .json"),
        ("new.json", {"tolerance": {"sped": 1}}, "did you mean 'speed'"),
        ("new.json", {"tolerance": -1}, "0 or more"),
    ]:
        with pytest.raises(scproxy.InputError, match=cause):
            scproxy.convert(RECORDING, output, **options)
    assert SCENARIO.read_text() == "precious"


@needs_shared
def test_a_real_track_and_its_recorded_replay_convert_within_the_bound():
    track = SHARED / "traces/gpx/long-maemo-moscow.gpx"
    points = {}
    for lat, lng, altitude, when, satellites, hdop in re.findall(
        r'lat="(.+?)" lon="(.+?)">\s*<ele>(.+?)</ele>\s*<time>(.+?)<.*?<sat>(\d+)<.*?<hdop>(.+?)<',
        track.read_text(),
        re.DOTALL,
    ):
        fields = {"altitude_m": float(altitude), "satellites": int(satellites), "accuracy_m": float(hdop) * 5}
        points.setdefault(datetime.fromisoformat(when).timestamp(), fix(float(lat), float(lng), **fields))
    start = min(points)
    result = scproxy.convert(track, SCENARIO)
    assert result.samples == len(points) == 2746
    oracle.assert_bound(json.loads(SCENARIO.read_text()), [(t - start, point) for t, point in points.items()])

    with scproxy.Proxy(RECORDING, to="sim") as proxy:
        assert scproxy.replay(track, to=proxy.address, speed=800).commands_sent == 2758
    commands = delivered(RECORDING)
    last_of_their_millisecond = [
        a for a, b in pairwise([*commands, (1e9, None)]) if round(a[0] * 1e6) // 1000 != round(b[0] * 1e6) // 1000
    ]
    scproxy.convert(RECORDING, SCENARIO, force=True)
    oracle.assert_bound(
        json.loads(SCENARIO.read_text()),
        [(round(t - commands[0][0], 6), point) for t, point in last_of_their_millisecond],
    )
