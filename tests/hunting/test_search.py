"""The search, against made-up bugs."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scproxy.hunting.search import fewest_changes, shortest_stretch

# Of the 40 runs that a hunt may take after the failing seed, four check that the test is not flaky.
MOST_RUNS = 36


def search(channels, bug):
    tried = []

    def fails(kept):
        tried.append(kept)
        return bug(set(kept))

    kept = fewest_changes(channels, fails)
    assert len(set(tried)) == len(tried)
    assert bug(set(kept))
    return set(kept), len(tried)


@pytest.mark.parametrize("length", [1, 2, 3, 8, 30, 100, 599])
def test_one_guilty_stretch_in_600_fixes(length):
    for first in {0, 600 - length, *random.Random(length).choices(range(600 - length), k=25)}:
        needed = set(range(first, first + length))
        kept, runs = search(["location"] * 600, needed.issubset)
        assert kept == needed
        assert runs <= MOST_RUNS


def test_two_fixes_far_apart():
    for seed in range(50):
        needed = set(random.Random(seed).sample(range(600), 2))
        kept, runs = search(["location"] * 600, needed.issubset)
        assert kept == needed
        assert runs <= MOST_RUNS


@pytest.mark.parametrize("too_long", [2, 10, 45])
def test_any_gap_that_is_too_long(too_long):
    def bug(dropped):
        return any(dropped.issuperset(range(first, first + too_long)) for first in dropped if 200 <= first < 300)

    kept, runs = search(["location"] * 600, bug)
    assert len(kept) == too_long
    assert runs <= MOST_RUNS


def test_innocent_sensors_go_at_once():
    channels = ["location", "accelerometer", "gyroscope"] * 600
    needed = set(range(900, 960, 3))
    kept, runs = search(channels, needed.issubset)
    assert kept == needed
    assert runs <= MOST_RUNS


def test_a_hundred_times_the_length_takes_few_more_runs():
    _, runs_if_short = search(["location"] * 600, {200}.issubset)
    _, runs_if_long = search(["location"] * 60_000, {20_000}.issubset)
    assert runs_if_long <= runs_if_short + 8


@given(st.integers(1, 80), st.integers())
def test_whatever_the_test_answers_the_result_was_seen_to_fail(length, seed):
    def bug(kept):
        return len(kept) == length or random.Random(f"{seed}{kept}").random() < 0.4

    search(["location"] * length, bug)  # It asserts that.


@given(st.integers(2, 600), st.data())
def test_a_journey_is_cut_to_the_moments_that_are_needed(length, data):
    last = data.draw(st.integers(1, length - 1))
    first = data.draw(st.integers(0, last))
    assert shortest_stretch(length, lambda start, end: start <= first and end >= last) == (first, last)
