import numpy as np
import pytest

from scproxy.timeline.interpolator import values_at
from scproxy.timeline.samples import SPEED, Series
from scproxy.timeline.standstill import standing_still, without_made_up_fixes

IN_SECOND_GAP = np.array([False, True, False])


def paused(holds):
    """It moves at 12 m/s, but for a pause from 1 s to 41 s."""
    values = np.array([[48 + step / 10_000, 11, 5, 8, 500, 12, 0] for step in range(4)])
    return Series("location", np.array([0.0, 1, 41, 42]), values, np.array([False, holds, False, False]))


@pytest.mark.parametrize("holds", [False, True])
def test_only_the_speed_within_the_gap_changes(holds):
    track = paused(holds)
    times = np.arange(0, 42.25, 0.25)
    expected = values_at(track, times)
    expected[(times > 1) & (times < 41), SPEED] = 0

    standing = standing_still(track, IN_SECOND_GAP)
    np.testing.assert_allclose(values_at(standing, times), expected, rtol=1e-12)
    assert standing.t[1:][standing.steps].tolist() == track.t[1:][track.steps].tolist()


def test_the_made_up_fixes_can_be_told_from_the_real_ones():
    track = paused(holds=False)
    real = without_made_up_fixes(standing_still(track, IN_SECOND_GAP))
    np.testing.assert_array_equal(real.values, track.values)
