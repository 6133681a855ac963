"""Cutting and reversing a timeline, judged by the value that it has at each moment."""

from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from scproxy.timeline.interpolator import values_at
from scproxy.timeline.reversing import reverse
from scproxy.timeline.samples import BEARING, Note
from scproxy.timeline.time_map import Span, TimeMap
from tests.motion.made_tracks import odd_timelines, timeline

# Moments that lie well between the samples of an odd timeline, and the ends of the cuts.
MOMENTS = np.arange(0.05, 400, 0.1)
cuts = st.lists(st.tuples(st.integers(0, 60), st.integers(1, 20)), max_size=3)


def assert_same_fixes(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9)


def away_from_samples(moments, track):
    nearest = np.abs(moments[:, None] - track.t).min(axis=1, initial=np.inf)
    return moments[nearest > 0.005]


@settings(max_examples=60)
@given(odd_timelines(), cuts)
def test_every_kept_moment_keeps_its_value(whole, cuts):
    left_out = [Span(start, start + seconds) for start, seconds in cuts]
    time_map = TimeMap(Span(0, whole.duration), left_out)
    is_cut = np.zeros(len(MOMENTS), bool)
    for start, end in left_out:
        is_cut |= (start < MOMENTS) & (end > MOMENTS)
    kept = MOMENTS[~is_cut & (whole.duration > MOMENTS)]
    if not len(kept) or whole.track.t[0] > kept[-1]:
        return

    track = time_map.apply(whole).track

    assert_same_fixes(values_at(track, MOMENTS[: len(kept)]), values_at(whole.track, kept))
    assert (np.diff(track.t) >= 0).all()
    assert track.t[-1] <= time_map.duration


@settings(max_examples=60)
@given(odd_timelines())
def test_backwards_the_phone_is_where_it_was_as_long_before_the_end(whole):
    if whole.track.lost.all():
        return
    moments = away_from_samples(MOMENTS[(whole.track.t[0] < MOMENTS) & (whole.duration > MOMENTS)], whole.track)

    track = reverse(whole).track

    assert_same_fixes(values_at(track, whole.duration - moments), values_at(whole.track, moments))
    assert track.t[0] == 0
    assert (np.diff(track.t) >= 0).all()


def test_bearings_are_turned_round_and_speeds_stay():
    track = reverse(timeline([0, 10, 20], speed=[1, 2, 3], bearing=[0, 180, 270.1])).track
    assert track.values[:, BEARING].tolist() == [90.1, 0, 180]
    assert track.values[:, BEARING - 1].tolist() == [3, 2, 1]


def test_a_seam_is_a_step_and_a_jump():
    cut = TimeMap(Span(0, 10), [Span(2, 7)]).apply(timeline(np.arange(11) * 10))
    assert cut.duration == 5
    assert cut.jumps == [2]
    assert cut.track.t[1:][cut.track.steps].tolist() == [2]


def test_a_seam_stays_a_step_where_it_hides_the_last_command_before_it():
    recorded = replace(timeline(np.arange(11) * 10), recorded=True)
    track = TimeMap(Span(0, 10), [Span(2.0005, 7)]).apply(recorded).track
    assert track.t[1:][track.steps].tolist() == [2.0005]


def test_a_cut_in_a_standstill_adds_nothing():
    cut = TimeMap(Span(0, 100), [Span(20, 70)]).apply(timeline([0, 10, 10, 20], t=[0, 1, 99, 100]))
    assert cut.track.t.tolist() == [0, 1, 49, 50]
    assert cut.jumps == []


def test_notes_in_a_cut_go_and_those_in_a_stop_stay_in_their_order():
    whole = timeline([0, 10], t=[0, 10])
    whole.notes.extend([Note(2, "leaves"), Note(3, "z"), Note(4, "a"), Note(7, "back"), Note(9, "on")])
    time_map = TimeMap(Span(0, 10), [Span(2, 7)])

    assert time_map.apply(whole).notes == [(2, "leaves"), (2.001, "back"), (4, "on")]
    every_note = time_map.apply(whole, keeps_every_note=True).notes
    assert every_note == [(2, "leaves"), (2.001, "z"), (2.002, "a"), (2.003, "back"), (4, "on")]


def test_a_note_at_an_end_of_a_cut_stays_only_beside_what_is_kept():
    whole = timeline([0, 10], t=[0, 10])
    whole.notes.extend(Note(t, f"at {t}") for t in (0, 2, 4, 5, 6, 9, 10))
    time_map = TimeMap(Span(0, 10), [Span(0, 2), Span(4, 5), Span(5, 6), Span(9, 10)])

    assert [note.text for note in time_map.apply(whole).notes] == ["at 2", "at 4", "at 6", "at 9"]
    assert np.flatnonzero(time_map.keeps(range(11))).tolist() == [2, 3, 6, 7, 8, 9]
