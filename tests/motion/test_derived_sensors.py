"""Derived sensors against the track, by arithmetic that shares nothing with the product."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

import scproxy
from scproxy.errors import InputError
from scproxy.motion.dynamics import with_sensors
from scproxy.timeline.samples import Series
from tests.motion.made_tracks import METRES_A_DEGREE, odd_timelines, scatter, timeline, travel
from tests.support import ROOT, SHARED, needs_shared, plan, played, run, write_scenario

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TICK = 0.05
SENSORS = ("accelerometer", "gyroscope", "magnetometer", "barometer")


def readings(source, **options):
    """Each sensor's rows at every tick."""
    t, channels = np.arange(0, source.duration, TICK), with_sensors(source, **options).channels
    return [
        np.column_stack([np.interp(t, channels[name].t, axis) for axis in channels[name].values.T]) for name in SENSORS
    ]


def sent(commands, sensor):
    return np.array([message["values"] for _, message in commands if message.get("type") == sensor])


def reckon(speed, bearing, accelerometer, gyroscope):
    """How far north and east the readings lead."""
    headings = math.radians(bearing) - np.cumsum(gyroscope[:, 2]) * TICK
    return np.sum((speed + np.cumsum(accelerometer[:, 1]) * TICK) * np.exp(1j * headings)) * TICK


def place(fix, origin):
    east = (fix["lng"] - origin["lng"]) * math.cos(math.radians(origin["lat"]))
    return complex(fix["lat"] - origin["lat"], east) * METRES_A_DEGREE


def circle(gap=1, **options):
    t = np.arange(0, 90, gap)
    return timeline(100 * np.sin(t / 10) + 100j * (1 - np.cos(t / 10)), t, **options)


@pytest.mark.parametrize(
    "source", [circle(), circle(0.1), circle(2, keyframes=True), circle(home=(-17, 179.999))], ids=range(4)
)
def test_a_right_hand_circle(source):
    accelerometer, gyroscope, _, _ = (each[40:-40] for each in readings(source))
    assert np.abs(gyroscope - [0, 0, -0.1]).max() < 0.001
    assert np.abs(accelerometer - [1, 0, 9.807]).max() < 0.01


def test_a_faster_ride_turns_faster_and_pushes_harder():
    accelerometer, gyroscope, _, _ = (each[500] for each in readings(circle(), speed=10))
    assert (*accelerometer, gyroscope[2]) == pytest.approx((100, 0, 9.807, -1), abs=0.1, rel=0.01)


def test_speeding_up_pushes_along_the_top_edge():
    accelerometer, *_ = readings(timeline(-0.75j * np.arange(20) ** 2))
    assert accelerometer[200] == pytest.approx([0, 1.5, 9.807], abs=0.01)


def test_the_compass_follows_the_heading_in_the_field_of_that_place():
    *_, magnetometer, _ = readings(circle(home=(47.37, 8.54)))
    # In Zurich the field is 48 µT, dips by 63° and points between 3° and 4° east of north.
    right, forward, up = magnetometer[20:-20].T
    assert np.linalg.norm(magnetometer, axis=1) == pytest.approx(48.3, abs=0.5)
    assert np.degrees(np.arctan2(-up, np.hypot(right, forward))) == pytest.approx(63.5, abs=1)
    compass = np.unwrap(np.arctan2(-right, forward))
    assert np.degrees(np.arange(20, len(right) + 20) * TICK / 10 - compass) == pytest.approx(3.6, abs=0.6)
    assert readings(circle(home=(-33.9, 151.2)))[2][:, 2].min() > 45


@pytest.mark.parametrize("started", [-2e9, 4e9])
def test_the_date_of_a_track_changes_nothing(started):
    assert np.array_equal(readings(replace(circle(), started=started))[2], readings(circle())[2])


def test_pressure_follows_the_standard_atmosphere():
    *_, barometer = readings(timeline([0, 1000], [0, 100], altitude=np.array([0, 20_000]), keyframes=True))
    assert barometer[[0, 100, 500, 1500], 0] == pytest.approx([1013.25, 898.75, 540.2, 120.4], abs=0.5)
    assert (readings(circle())[3] == 1013.25).all()


@pytest.mark.parametrize(("gap", "noise"), [(1, 1), (1, 5), (0.1, 3), (5, 3)])
def test_jitter_at_a_standstill_is_not_felt(gap, noise):
    t = np.arange(0, 300, gap)
    accelerometer, gyroscope, magnetometer, _ = readings(timeline(scatter(len(t), noise), t))
    assert not gyroscope.any()
    assert not accelerometer[:, :2].any()
    assert np.ptp(magnetometer, axis=0).max() < 0.1


NORTH, EAST = travel(20, 10)[0], travel(20, 25, 90)[0]
SECONDS = np.arange(20)


@pytest.mark.parametrize(
    "source",
    [
        timeline([*NORTH, *EAST + 5e4], [*SECONDS, *SECONDS + 19.001], held=[19]),
        timeline([*NORTH, *EAST + 5e4], [*SECONDS, *SECONDS + 30], held=[19]),
        timeline([*NORTH, *EAST + 500]),
        timeline([*NORTH, *NORTH + 300], [*SECONDS, *SECONDS + 30]),
        timeline([*NORTH, *NORTH + 300], [*SECONDS, *SECONDS + 30], held=[19]),
        timeline([*NORTH, math.nan, *NORTH + 800], [*SECONDS, 20, *SECONDS + 80]),
    ],
    ids=["step", "hold and step", "jump", "gap", "gap in a recording", "loss"],
)
def test_no_spike(source):
    accelerometer, gyroscope, _, _ = readings(source)
    assert np.abs(accelerometer[:, :2]).max() < 0.05
    assert np.abs(gyroscope).max() < 0.001


def test_a_bend_inside_a_source_s_own_loss_is_taken_gently():
    source = timeline([*NORTH, math.nan, *travel(20, 10, 90)[0] + 490 + 300j], [*SECONDS, 20, *SECONDS + 66])
    accelerometer, gyroscope, _, _ = readings(source)
    assert gyroscope[:, 2].sum() * TICK == pytest.approx(-math.pi / 2, abs=0.01)
    assert np.abs(gyroscope).max() < 0.04
    assert abs(reckon(10, 0, accelerometer, gyroscope) - (490 + 490j)) < 30


@pytest.mark.parametrize("end", [450 + 450j, 450 - 100j, 0, 450])
def test_the_corner_of_a_scenario_is_rounded_and_still_leads_to_the_next_keyframe(end):
    accelerometer, gyroscope, _, _ = readings(timeline([0, 450, end], [0, 30, 60], keyframes=True))
    assert np.abs(accelerometer[:, :2]).max() < 4.5
    assert abs(reckon(15, 0, accelerometer, gyroscope) - end) < 0.03 * (450 + abs(end - 450))


def test_setting_off_in_a_new_direction():
    source = timeline([0, 100, 100, 100 - 200j], [0, 20, 60, 100], keyframes=True)
    accelerometer, gyroscope, _, _ = readings(source)
    assert not gyroscope[:1100].any()
    assert abs(reckon(5, 0, accelerometer, gyroscope) - (100 - 200j)) < 3


def test_a_source_keeps_its_own_sensors():
    own = Series.gliding("gyroscope", np.zeros(1), np.ones((1, 3)))
    source = circle()
    source = replace(
        source, channels=source.channels | {"gyroscope": own}, ticks_ms=source.ticks_ms | {"gyroscope": 20}
    )
    derived = with_sensors(source)
    assert derived.channels["gyroscope"] is own
    assert derived.ticks_ms == {"location": 1000} | dict.fromkeys(SENSORS, 20)


def test_a_source_without_positions_is_refused(tmp_path):
    source = write_scenario(tmp_path / "still.json", location=None, gyroscope=[0, 0, 0])
    with pytest.raises(InputError, match="needs a track"):
        played(source, derive_sensors=True)


def test_a_year_of_readings_is_refused_at_once(tmp_path):
    source = write_scenario(tmp_path / "year.json", [{"at_s": 3e7, "location": {"lat": 0, "lng": 0}}], 3e7)
    assert "past the limit" in run("replay", source, "--derive-sensors", "--to", "sim", code=2).stderr


@given(odd_timelines().filter(lambda source: not source.channels["location"].lost.all()))
def test_any_track_gives_finite_readings_from_start_to_end(source):
    channels = with_sensors(source).channels
    for name in SENSORS:
        assert np.isfinite(channels[name].values).all()
        assert (np.diff(channels[name].t) > 0).all()
        assert channels[name].t[[0, -1]].tolist() == [0, source.duration]
    assert np.abs(channels["accelerometer"].values).max() < 100


def test_the_sent_readings_lead_through_a_loss():
    source, read = ROOT / "scenarios" / "urban-canyon.json", {"derive_sensors": True, "derive_motion": True}
    commands = played(source, plan("loss", start=5.5, duration=60), **read)
    fixes = {t: message for t, message in commands if message.get("lat")}
    assert not any(5.5 < t < 65 for t in fixes)
    ticks = slice(round(5 / TICK), round(66 / TICK))
    felt = sent(commands, "accelerometer")[ticks], sent(commands, "gyroscope")[ticks]
    assert abs(reckon(fixes[5]["speed_mps"], fixes[5]["bearing_deg"], *felt) - place(fixes[66], fixes[5])) < 12


@needs_shared
@pytest.mark.parametrize("trace", ["long-bus-limerick.gpx", "long-maemo-moscow.gpx"])
def test_dead_reckoning_for_a_minute_on_real_roads(trace):
    source = SHARED / "traces" / "gpx" / trace
    fixes = [message for _, message in played(source, derive_motion=True)]
    accelerometer, gyroscope, _, _ = readings(scproxy.load(source).timeline)
    from_stated, from_track = [], []
    for first in range(1, len(fixes) - 61, 20):
        places = np.array([place(fix, fixes[first]) for fix in fixes[first - 1 : first + 61]])
        covered, velocity = np.abs(np.diff(places[1:])).sum(), (places[2] - places[0]) / 2
        if abs(velocity) > 2 and covered > 150:
            felt = accelerometer[first * 20 :][:1200], gyroscope[first * 20 :][:1200]
            stated = fixes[first]["speed_mps"], fixes[first]["bearing_deg"]
            from_stated.append(abs(reckon(*stated, *felt) - places[-1]) / covered)
            from_track.append(abs(reckon(abs(velocity), np.angle(velocity, deg=True), *felt) - places[-1]) / covered)
    assert len(from_stated) > 20
    assert max(np.median(from_stated), np.median(from_track)) < 0.03
