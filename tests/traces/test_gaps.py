"""Where a trace loses its signal."""

import pytest

import scproxy
from tests.traces.reading import latitudes, load, said, times_of_losses
from tests.traces.samples import gpx, gpx_points, north


def test_gaps_are_stops_or_losses():
    text = gpx([(0, 48), (1, 48), (2, 48), (100, 48.0001), (101, 48.0001), (200, 48.01), (201, 48.01)])
    assert times_of_losses(load(text)) == [102]
    assert times_of_losses(load(text, loss_after="2m")) == []


def test_a_segment_break_is_a_loss_or_a_stop_however_short():
    source = load(gpx([(0, 48), (1, 48)], [(5, north(60)), (6, north(60))], [(9, north(70))]))
    assert times_of_losses(source) == [2]
    assert "1 break between segments became a loss" in said(source)


@pytest.mark.parametrize(("wrapper", "kind"), [("<rte>{}</rte>", "rtept"), ("{}", "wpt")])
def test_the_gaps_of_a_plan_are_never_losses(wrapper, kind):
    points = [(0, 48), (1, 48), (2, 48), (900, 48.1), (901, 48.1)]
    track = load(gpx(points))
    assert "1 gap of over 30 s became a loss of signal; to glide across the gaps, raise --loss-after" in said(track)

    plan = load(f"<gpx>{wrapper.format(gpx_points(points, kind))}</gpx>")
    assert scproxy.info(plan)["losses"] == 0
    assert plan.notices == []


def test_zero_is_no_fix_far_from_the_track():
    assert latitudes(load("time,lat,lng\n0,48,11\n1,0,0\n2,48,11\n")) == [48, None, 48]
