"""Derived sensors against the track, by arithmetic that shares nothing with the product."""

import math
from collections import namedtuple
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
Readings = namedtuple("Readings", SENSORS)


def readings(source, **options):
    """Each sensor's rows at every tick."""
    t = np.arange(0, source.duration, TICK)
    channels = with_sensors(source, **options).channels

    def at_ticks(series):
        return np.column_stack([np.interp(t, series.t, axis) for axis in series.values.T])

    return Readings(*(at_ticks(channels[name]) for name in SENSORS))


def sent(commands, sensor):
    return np.array([message["values"] for _, message in commands if message.get("type") == sensor])


def reckon(speed, bearing, accelerometer, gyroscope):
    """How far north and east the readings lead."""
    headings = math.radians(bearing) - np.cumsum(gyroscope[:, 2]) * TICK
    speeds = speed + np.cumsum(accelerometer[:, 1]) * TICK
    return np.sum(speeds * np.exp(1j * headings)) * TICK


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
    assert accelerometer == pytest.approx([100, 0, 9.807], abs=0.1, rel=0.01)
    assert gyroscope[2] == pytest.approx(-1, abs=0.1)


def test_speeding_up_pushes_along_the_top_edge():
    accelerometer = readings(timeline(-0.75j * np.arange(20) ** 2)).accelerometer
    assert accelerometer[200] == pytest.approx([0, 1.5, 9.807], abs=0.01)


def test_the_compass_follows_the_heading_in_the_field_of_that_place():
    magnetometer = readings(circle(home=(47.37, 8.54))).magnetometer
    # In Zurich the field is 48 µT, dips by 63° and points between 3° and 4° east of north.
    right, forward, up = magnetometer[20:-20].T
    assert np.linalg.norm(magnetometer, axis=1) == pytest.approx(48.3, abs=0.5)
    assert np.degrees(np.arctan2(-up, np.hypot(right, forward))) == pytest.approx(63.5, abs=1)
    compass = np.unwrap(np.arctan2(-right, forward))
    headings = np.arange(20, len(right) + 20) * TICK / 10
    assert np.degrees(headings - compass) == pytest.approx(3.6, abs=0.6)

    in_sydney = readings(circle(home=(-33.9, 151.2))).magnetometer
    assert in_sydney[:, 2].min() > 45


@pytest.mark.parametrize("started", [-2e9, 4e9])
def test_the_date_of_a_track_changes_nothing(started):
    dated = replace(circle(), started=started)
    assert np.array_equal(readings(dated).magnetometer, readings(circle()).magnetometer)


def test_pressure_follows_the_standard_atmosphere():
    climb = timeline([0, 1000], t=[0, 100], altitude=np.array([0, 20_000]), keyframes=True)
    barometer = readings(climb).barometer
    assert barometer[[0, 100, 500, 1500], 0] == pytest.approx([1013.25, 898.75, 540.2, 120.4], abs=0.5)
    assert (readings(circle()).barometer == 1013.25).all()


@pytest.mark.parametrize(("gap", "noise"), [(1, 1), (1, 5), (0.1, 3), (5, 3)])
def test_jitter_at_a_standstill_is_not_felt(gap, noise):
    t = np.arange(0, 300, gap)
    accelerometer, gyroscope, magnetometer, _ = readings(timeline(scatter(len(t), noise), t))
    assert not gyroscope.any()
    assert not accelerometer[:, :2].any()
    assert np.ptp(magnetometer, axis=0).max() < 0.1


NORTH, _ = travel(20, speed=10)
EAST, _ = travel(20, speed=25, heading=90)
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
    eastwards, _ = travel(20, speed=10, heading=90)
    source = timeline([*NORTH, math.nan, *eastwards + 490 + 300j], [*SECONDS, 20, *SECONDS + 66])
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
    source = ROOT / "scenarios" / "urban-canyon.json"
    commands = played(source, plan("loss", start=5.5, duration=60), derive_sensors=True, derive_motion=True)
    fixes = {t: message for t, message in commands if message.get("lat")}
    assert not any(5.5 < t < 65 for t in fixes)

    ticks = slice(round(5 / TICK), round(66 / TICK))
    accelerometer = sent(commands, "accelerometer")[ticks]
    gyroscope = sent(commands, "gyroscope")[ticks]
    reckoned = reckon(fixes[5]["speed_mps"], fixes[5]["bearing_deg"], accelerometer, gyroscope)
    assert abs(reckoned - place(fixes[66], origin=fixes[5])) < 12


@needs_shared
@pytest.mark.parametrize("trace", ["long-bus-limerick.gpx", "long-maemo-moscow.gpx"])
def test_dead_reckoning_for_a_minute_on_real_roads(trace):
    source = SHARED / "traces" / "gpx" / trace
    fixes = [message for _, message in played(source, derive_motion=True)]
    accelerometer, gyroscope, _, _ = readings(scproxy.load(source).timeline)

    # The errors as shares of the way, when reckoning starts from a fix's own motion and from the track's.
    from_stated = []
    from_track = []
    for first in range(1, len(fixes) - 61, 20):
        start = fixes[first]
        places = np.array([place(fix, origin=start) for fix in fixes[first - 1 : first + 61]])
        covered = np.abs(np.diff(places[1:])).sum()
        velocity = (places[2] - places[0]) / 2
        if abs(velocity) <= 2 or covered <= 150:
            continue
        minute = slice(round(first / TICK), round((first + 60) / TICK))
        reckoned = reckon(start["speed_mps"], start["bearing_deg"], accelerometer[minute], gyroscope[minute])
        from_stated.append(abs(reckoned - places[-1]) / covered)
        reckoned = reckon(abs(velocity), np.angle(velocity, deg=True), accelerometer[minute], gyroscope[minute])
        from_track.append(abs(reckoned - places[-1]) / covered)

    assert len(from_stated) > 20
    assert np.median(from_stated) < 0.03
    assert np.median(from_track) < 0.03
