"""The keyframe search in plain Python: the explanation of `scenario.beam_search`, and its oracle.

A field is a list of values with a tolerance of 1, of which each row allows its share, `room`. A keyframe
stands on a row, and gives each field one of a few offsets from that row's value. With one keyframe more,
which rows can be reached, and with which offsets? Ask until the last row is reached. The real search
differs only in keeping the few furthest rows each time, and in doing many stretches at once.
"""

import random
from itertools import accumulate, pairwise

import numpy as np
import pytest

from scproxy.scenario.beam_search import BeamSearch, Corridor

OFFSETS = [0, -0.9, 0.9]


def stays_inside(t, values, room, start, start_offset, end, end_offset):
    first = values[start] + start_offset * room[start]
    last = values[end] + end_offset * room[end]
    slope = (last - first) / (t[end] - t[start])
    return all(abs(first + slope * (t[row] - t[start]) - values[row]) <= room[row] for row in range(start, end + 1))


def reachable_offsets(t, values, room, start, start_offsets, end):
    """Those that one field may have at `end`. The last row keeps its value."""
    reachable = set()
    for offset in OFFSETS if end < len(t) - 1 else [0]:
        if any(stays_inside(t, values, room, start, each, end, offset) for each in start_offsets):
            reachable.add(offset)
    return frozenset(reachable)


def with_one_more_keyframe(t, fields, room, reached):
    further = set()
    for start, start_offsets in reached:
        for end in range(start + 1, len(t)):
            offsets = tuple(
                reachable_offsets(t, values, room, start, own_offsets, end)
                for values, own_offsets in zip(fields, start_offsets, strict=True)
            )
            if all(offsets):
                further.add((end, offsets))
    return further


def fewest_keyframes(t, fields, room):
    reached = {(0, tuple(frozenset([0]) for _ in fields))}  # A row, and the offsets that each field may have there.
    keyframes = 1
    while not any(row == len(t) - 1 for row, _ in reached):
        reached = with_one_more_keyframe(t, fields, room, reached)
        keyframes += 1
    return keyframes


def random_fields(seed, rows, roughness):
    generator = random.Random(seed)
    t = list(accumulate(generator.uniform(0.5, 2) for _ in range(rows)))
    fields = []
    for _ in range(2):
        slopes = accumulate(generator.gauss(0, roughness) for _ in t)
        fields.append(list(accumulate(slopes)))
    room = [generator.choice([1, 1, 0.5]) for _ in t]
    return t, fields, room


def searched(t, fields, room, pinned):
    """How many keyframes the real search finds, once each of their lines is seen to stay inside."""
    corridor = Corridor(
        t=np.array(t),
        values=np.array(fields),
        room=np.array([room] * len(fields), np.float32),
        projection=np.eye(len(fields)),
        offsets=np.array([OFFSETS] * len(fields)),
        low=np.full(len(fields), -np.inf),
        high=np.full(len(fields), np.inf),
        joint=1,
    )
    rows, chosen = BeamSearch(corridor, beam=4).run(np.array(pinned))
    assert set(pinned) <= set(rows)
    assert not chosen[np.isin(rows, pinned)].any()
    for (start, start_choices), (end, end_choices) in pairwise(zip(rows, chosen, strict=True)):
        for values, a, b in zip(fields, start_choices, end_choices, strict=True):
            assert stays_inside(t, values, room, start, OFFSETS[a], end, OFFSETS[b])
    return len(rows)


def test_the_search_comes_close_to_the_fewest_keyframes():
    cases = [random_fields(seed, rows=24, roughness=0.3) for seed in range(20)]
    found = [searched(*case, pinned=[0, 23]) for case in cases]
    fewest = [fewest_keyframes(*case) for case in cases]
    assert all(best <= ours <= best + 1 for ours, best in zip(found, fewest, strict=True))
    assert sum(found) <= 1.03 * sum(fewest)


@pytest.mark.parametrize("roughness", [1, 0.002])
def test_lines_stay_inside_when_lanes_are_cut_or_rows_are_strided(roughness):
    t, fields, room = random_fields(seed=1, rows=3000, roughness=roughness)
    if roughness < 1:
        t = list(range(len(t)))
    assert 4 < searched(t, fields, room, pinned=[0, 7, 8, 2999]) < 3000 * roughness**0.5
