"""What both Python and the page's scripts work out, on the same cases."""

import json
import re

import numpy as np

from scproxy import InputError, geo
from scproxy.page.markup import render
from scproxy.places import ANGLE_PART, PLACE, parse_place
from scproxy.protocol.fields import LOCATION
from scproxy.sources.source import Source
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.samples import Series, Timeline
from scproxy.units import parse_time
from tests.page.scripts import in_node
from tests.test_places import SPELLINGS

READ_BETWEEN_SAMPLES = """
import { metresBetween, positionAt } from "page/distance.js";
import { fromBase64, unpack } from "page/packets.js";
import { valueAt } from "page/series.js";
const content = await unpack(null, fromBase64(given.content));
const [a, b] = content.layers.map((layer) => layer.channels.location);
const fields = given.settings.fields.filter((field) => field.channel === "location");
fields.sort((one, other) => one.column - other.column);
const valuesAt = (t) => fields.map((field) => valueAt(a, field, t));
give(given.times.map((t) => [...valuesAt(t), metresBetween(positionAt(a, t), positionAt(b, t))]));
"""
READ_TIMES = """
import { readTime } from "page/typed.js";
give(given.map(readTime));
"""
READ_PLACES = """
import { readPlace } from "page/typed.js";
give(given.texts.map((text) => readPlace(text, given.patterns)));
"""


def awkward_source(random):
    """With holds, steps, losses and absent fields, on both sides of north and of the antimeridian."""
    t = np.cumsum([1, *random.choice([0, 0.001, 0.5, 2], 300)]).round(3)
    lows = [-80, -180, 1, 0, -50, 0, 0]
    highs = [80, 180, 90, 20, 900, 40, 359.9]
    values = random.uniform(lows, highs, (len(t), 7)).round(5)
    values[:, 3] = values[:, 3].round()
    values[:, 3:][random.random((len(t), 4)) < 0.1] = np.nan
    values[random.random(len(t)) < 0.1] = np.nan
    track = Series(LOCATION, t, values, held=random.random(len(t)) < 0.2)
    return Source(Timeline({LOCATION: track}, duration=300, ticks_ms={LOCATION: 1000}), name="a")


def script_in(page, name):
    return re.search(f'id="{name}">(.*?)<', page.decode())[1]


def test_values_and_distances_between_samples():
    random = np.random.default_rng(3)
    sources = [awkward_source(random), awkward_source(random)]
    page = render(sources, tiles=None)
    samples = sources[0].whole.track.t
    times = np.concatenate([random.uniform(0, 250, 1000), samples, samples + 0.25])

    settings = json.loads(script_in(page, "settings"))
    given = {"settings": settings, "content": script_in(page, "content"), "times": times.tolist()}
    theirs = np.array(in_node(READ_BETWEEN_SAMPLES, given), float)

    a, b = (values_at(source.whole.track, times) for source in sources)
    np.testing.assert_allclose(theirs[:, :-1], a, atol=1e-9)
    np.testing.assert_allclose(theirs[:, -1], geo.distance(a[:, 0], a[:, 1], b[:, 0], b[:, 1]), atol=1e-3)


def read(parse, text):
    try:
        return parse(text)
    except InputError:
        return None


def test_reading_a_time():
    good = ["90", "90s", " 1.5 m ", "250MS", "2h", "3min", "1:30", "1:02:03.5", "100:00", ".5", "5.", "1e3", "0ms"]
    bad = ["1:30m", "1:5", "1:60", "1:2:03", ":30", "", "s", "-10", "+10", "1,5", "1e99", "1e-12", "nan", "٣", "5km"]
    texts = good + bad

    theirs = dict(zip(texts, in_node(READ_TIMES, texts), strict=True))

    assert theirs == {text: read(parse_time, text) for text in texts}


def test_reading_a_place():
    texts = [*SPELLINGS, "91,0", "0,181", "48", "48°61'N 11°E", "48,12 49,12", "300m@90", ""]

    places = in_node(READ_PLACES, {"texts": texts, "patterns": {"place": PLACE, "angle_part": ANGLE_PART}})

    theirs = {text: place and tuple(place) for text, place in zip(texts, places, strict=True)}
    assert theirs == {text: read(parse_place, text) for text in texts}
