"""What both Python and the page's scripts work out, on the same cases."""

import json
import re

import numpy as np

from scproxy import InputError, geo
from scproxy.page.markup import render
from scproxy.protocol.fields import LOCATION
from scproxy.routes.actions import parse_action
from scproxy.sources.source import Source
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.samples import Series, Timeline
from scproxy.units import parse_time
from tests.page.scripts import in_node

READ_BETWEEN_SAMPLES = """
import { distanceAt } from "page/distance.js";
import { fromBase64, unpack } from "page/packets.js";
import { valueAt } from "page/series.js";
const tracks = (await unpack(null, fromBase64(given.content))).layers.map((layer) => layer.channels.location);
const fields = given.settings.fields.filter((field) => field.channel === "location");
fields.sort((a, b) => a.column - b.column);
give(given.times.map((t) => [...fields.map((field) => valueAt(tracks[0], field, t)), distanceAt(...tracks, t)]));
"""


def awkward_track(random):
    """With holds, steps, losses and absent fields, on both sides of north and of the antimeridian."""
    t = np.cumsum([1, *random.choice([0, 0.001, 0.5, 2], 300)]).round(3)
    lows, highs = [-80, -180, 1, 0, -50, 0, 0], [80, 180, 90, 20, 900, 40, 359.9]
    values = random.uniform(lows, highs, (len(t), 7)).round(5)
    values[:, 3] = values[:, 3].round()
    values[:, 3:][random.random((len(t), 4)) < 0.1] = np.nan
    values[random.random(len(t)) < 0.1] = np.nan
    return Series(LOCATION, t, values, random.random(len(t)) < 0.2)


def test_values_and_distances_between_samples():
    random = np.random.default_rng(3)
    tracks = [awkward_track(random), awkward_track(random)]
    page = render([Source(Timeline({LOCATION: each}, 300, {LOCATION: 1000}), name="a") for each in tracks], None)
    settings, content = (re.search(f'id="{name}">(.*?)<', page.decode())[1] for name in ("settings", "content"))
    times = np.concatenate([random.uniform(0, 250, 1000), tracks[0].t, tracks[0].t + 0.25])

    given = {"settings": json.loads(settings), "content": content, "times": times.tolist()}
    theirs = np.array(in_node(READ_BETWEEN_SAMPLES, given), float)
    a, b = (values_at(track, times) for track in tracks)
    np.testing.assert_allclose(theirs[:, :-1], a, atol=1e-9)
    np.testing.assert_allclose(theirs[:, -1], geo.distance(a[:, 0], a[:, 1], b[:, 0], b[:, 1]), atol=1e-3)


def read(parse, text):
    try:
        return parse(text)
    except InputError:
        return None


def place_of(text):
    return parse_action(f"goto {text}").places[0]


def test_reading_a_time_or_a_place():
    times = ["90", "90s", " 1.5 m ", "250MS", "2h", "3min", "1:30", "1:02:03.5", "100:00", ".5", "5.", "1e3", "0ms"]
    times += ["1:30m", "1:5", "1:60", "1:2:03", ":30", "", "s", "-10", "+10", "1,5", "1e99", "1e-12", "nan", "٣", "5km"]
    places = ["48.1374, 11.5755", "48.1374° N, 11.5755° E", "33.9°S, 70.6°W", "-33.9 151.2", "91,0", "0,181", "48"]
    program = """
        import { readPlace, readTime } from "page/typed.js";
        give([given.times.map(readTime), given.places.map(readPlace)]);
    """
    their_times, their_places = in_node(program, {"times": times, "places": places})
    assert dict(zip(times, their_times, strict=True)) == {text: read(parse_time, text) for text in times}
    assert [each and tuple(each) for each in their_places] == [read(place_of, text) for text in places]
