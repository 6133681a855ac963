"""Loads a route of 1,000 km with 100,000 points, beside a GPX file with as many fixes as that route has."""

import json
import time

import numpy as np
import polyline

import scproxy
from benchmarks.inputs import METRES_PER_DEGREE_EAST, METRES_PER_DEGREE_NORTH
from benchmarks.processes import command_seconds

POINTS = 100_000
METRES_APART = 10
PACE_MPS = 20
POINTS_A_STEP = 100
ROUNDS = 3


def run(table, folder):
    places = _winding_road()
    start, *way = (f"{lat},{lng}" for lat, lng in places)
    written = folder / "long.route"
    written.write_text(f"goto {start}\ntravel {' '.join(way)} {PACE_MPS}m/s\n")
    reply = folder / "long.json"
    reply.write_text(json.dumps(_osrm_reply(places)))

    _beside_gpx(table, "A route file", written, smooth=False)
    _beside_gpx(table, "Smooth", written, smooth=True)
    _beside_gpx(table, "A reply", reply, smooth=True)


def _beside_gpx(table, what, path, *, smooth):
    def compare(how, ours, theirs):
        table.compare(f"{what}, {POINTS:,} points: {how}", ours, "its fixes as GPX", theirs, "s", at_most=2)

    gpx = scproxy.convert(scproxy.load(path, smooth=smooth), path.with_suffix(".gpx"), force=True).output
    compare("`load`", _load_seconds(path, smooth=smooth), _load_seconds(gpx))
    options = ["--smooth"] if smooth else []
    ours = command_seconds("info", path, *options, rounds=ROUNDS)
    compare("`info`", ours, command_seconds("info", gpx, rounds=ROUNDS))


def _winding_road():
    """It bends gently all the time, and turns a corner about every 5 km."""
    random = np.random.default_rng(1)
    bends = random.normal(0, 0.03, POINTS)
    corners = random.choice([0, 1.57, -1.57], POINTS, p=[0.998, 0.001, 0.001])
    headings = np.cumsum(bends + corners)
    lat = 48 + np.cumsum(METRES_APART * np.cos(headings)) / METRES_PER_DEGREE_NORTH
    lng = 11 + np.cumsum(METRES_APART * np.sin(headings)) / METRES_PER_DEGREE_EAST
    return np.column_stack([lat, lng]).round(6).tolist()


def _osrm_reply(places):
    def part(line):
        metres = METRES_APART * (len(line) - 1)
        return {"geometry": polyline.encode(line, 6), "distance": metres, "duration": metres / PACE_MPS}

    steps = [part(places[first : first + POINTS_A_STEP + 1]) for first in range(0, POINTS, POINTS_A_STEP)]
    return {"code": "Ok", "routes": [part(places) | {"legs": [{"steps": steps}]}]}


def _load_seconds(path, **read):
    def once():
        started = time.process_time()
        scproxy.load(path, **read)
        return time.process_time() - started

    return min(once() for _ in range(ROUNDS))
