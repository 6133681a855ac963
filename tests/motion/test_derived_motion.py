import json
import math

import numpy as np
import pytest
from hypothesis import given

import scproxy
from scproxy.motion.derived import lacks_motion, states_speed_while_moving, with_motion
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.samples import BEARING, SPEED
from tests.motion.made_tracks import odd_timelines, scatter, timeline, travel
from tests.support import fix, played, write_recording, write_scenario

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def motion(source, times=None, **options):
    """Speeds and bearings, at the source's own times unless others are given."""
    times = source.channels["location"].t if times is None else np.array(times, float)
    return values_at(with_motion(source, **options).track, times)[:, [SPEED, BEARING]].T


def test_each_leg_of_a_scenario_has_one_speed_and_bearing_and_the_file_stays_short(tmp_path):
    corners = {0: (48, 11), 100: (48.008993, 11), 150: (48.008993, 10.98656)}
    keyframes = [{"at_s": t, "location": {"lat": lat, "lng": lng}} for t, (lat, lng) in corners.items()]
    source = write_scenario(tmp_path / "corner.json", keyframes, 160)

    scproxy.convert(scproxy.load(source, derive_motion=True), "derived.json")

    assert len(json.loads((tmp_path / "derived.json").read_text())["timeline"]) <= 8
    for commands in (played(source, derive_motion=True), played("derived.json")):
        sent = {t: (message["speed_mps"], message["bearing_deg"] % 360) for t, message in commands}
        for t in (0, 50, 99):
            assert sent[t] == pytest.approx((10, 0), abs=0.1)
        for t in (100, 149):
            assert sent[t] == pytest.approx((20, 270), abs=0.1)
        for t in (151, 160):
            assert sent[t] == pytest.approx((0, 270), abs=0.1)


@pytest.mark.parametrize("baseline", [{"lat": 48, "lng": 11, "accuracy_m": 5}, None])
def test_a_quick_leg_between_keyframes_is_meant_whatever_the_baseline_holds(tmp_path, baseline):
    metres = [0, 2, 4, 6, 68, 70, 72, 74]
    fixes = [{"lat": 48 + each / 111_195, "lng": 11, "accuracy_m": 5} for each in metres]
    keyframes = [{"at_s": 2 * number, "location": each} for number, each in enumerate(fixes)]
    source = write_scenario(tmp_path / "leg.json", keyframes, 14, location=baseline)
    assert dict(played(source, derive_motion=True))[7]["speed_mps"] == pytest.approx(31, abs=0.01)


def test_close_fixes_follow_the_curve():
    places, headings = travel(60, 10, turn=5.73)
    speeds, bearings = motion(timeline(places))
    assert speeds == pytest.approx(10, abs=0.01)
    assert bearings[1:-1] == pytest.approx(headings[1:-1], abs=0.1)


@pytest.mark.parametrize(("gap", "noise"), [(1, 3), (0.1, 1), (0.01, 0.2)])
def test_jitter_is_not_speed(gap, noise):
    count = round(120 / gap)
    places, _ = travel(count, 1.4, 90, gap=gap)
    speeds, bearings = motion(timeline(places + scatter(count, noise), gap * np.arange(count)))
    assert speeds == pytest.approx(1.4, abs=0.6)
    assert bearings == pytest.approx(90, abs=25)


def test_a_fix_repeated_on_every_row_moves_at_the_pace_of_the_fixes():
    speeds, _ = motion(timeline(10 * (np.arange(1000) // 50), np.arange(1000) / 50))
    assert speeds[100:-100] == pytest.approx(10, abs=0.5)
    assert speeds.max() < 11


def test_a_standstill_keeps_the_last_bearing():
    places = 10j * np.minimum(np.arange(200), 30) + scatter(200, 2)
    speeds, bearings = motion(timeline(places))
    assert not speeds[50:].any()
    assert len(set(bearings[50:])) == 1


def test_a_glitch_in_a_trace_is_not_travel():
    places = 1.5 * np.arange(40) + 0j
    places[20] += 300j
    places[31:] += 40
    speeds, _ = motion(timeline(places))
    assert speeds.max() == pytest.approx(1.5, abs=0.01)


def test_the_holds_and_steps_of_a_recording_are_not_travel(tmp_path):
    times = [0, 1, 2, 3, 20, 21, 22, 23]
    lats = [48, 48.00009, 48.00018, 48.00027, 49, 49.00009, 49.00018, 49.00027]
    source = write_recording(tmp_path / "hop.jsonl", [(t, fix(lat)) for t, lat in zip(times, lats, strict=True)])
    speeds, _ = motion(scproxy.load(source).timeline, [*times, 10])
    assert speeds == pytest.approx([10, 10, 10, 0, 10, 10, 10, 10, 0], abs=0.1)


def test_beside_a_loss():
    source = timeline([0, 100, math.nan, 5000, 5000 + 200j], [0, 10, 15, 30, 40], keyframes=True)
    speeds, bearings = motion(source, [10, 12, 20, 30, 40])
    assert speeds == pytest.approx([10, 0, math.nan, 20, 20], abs=0.1, nan_ok=True)
    assert bearings == pytest.approx([0, 0, math.nan, 90, 90], nan_ok=True)


def test_across_the_antimeridian():
    speeds, bearings = motion(timeline(travel(30, 10, 90)[0], home=(60, 179.998)))
    assert speeds == pytest.approx(10)
    assert bearings == pytest.approx(90)


def test_stated_values_stay_unless_overwritten():
    source = timeline(travel(10, 10, 90)[0], speed=7)
    assert motion(source)[:, 5].tolist() == [7, 90]
    assert motion(source, overwrite=True)[:, 5].tolist() == [10, 90]


def test_which_tracks_deserve_a_hint():
    def hints(places, **fields):
        track = timeline(places, **fields).channels["location"]
        return lacks_motion(track), states_speed_while_moving(track)

    moving = travel(10, 10)[0]
    assert hints(moving) == (True, False)
    assert hints(moving, speed=10) == (False, True)
    assert hints(np.zeros(10), speed=10) == (False, False)
    assert hints(moving, held=range(10)) == (False, False)


@given(odd_timelines())
def test_any_track_gets_valid_motion_and_keeps_its_positions(source):
    before = source.track
    after = with_motion(source).track
    assert (np.diff(after.t) >= 0).all()
    assert (after.values[~after.lost, SPEED] >= 0).all()
    assert not (after.values[:, BEARING] < 0).any()
    assert not (after.values[:, BEARING] >= 360).any()

    times = np.append(before.t, np.linspace(0, source.duration, 50))
    other_fields = values_at(before, times)[:, :SPEED]
    assert values_at(after, times)[:, :SPEED] == pytest.approx(other_fields, abs=1e-9, nan_ok=True)
