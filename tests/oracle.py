"""A second reading of the scenario format, in plain Python. It shares nothing with the product."""

import math
from bisect import bisect_right
from itertools import pairwise

LOCATION = ["lat", "lng", "accuracy_m", "satellites", "altitude_m", "speed_mps", "bearing_deg"]
SENSORS = {"accelerometer": 0.1, "gyroscope": 0.02, "magnetometer": 1, "barometer": 0.05}
TOLERANCES = {
    "position": 2,
    "accuracy_m": 1,
    "satellites": 1,
    "altitude_m": 2,
    "speed_mps": 0.5,
    "bearing_deg": 10,
    **SENSORS,
}


def metres(a, b):
    def unit_vector(point):
        lat, lng = math.radians(point["lat"]), math.radians(point["lng"])
        return math.cos(lat) * math.cos(lng), math.cos(lat) * math.sin(lng), math.sin(lat)

    return 2 * 6_378_137 * math.asin(min(1, math.dist(unit_vector(a), unit_vector(b)) / 2))


def turn(a, b):
    return (b - a + 180) % 360 - 180


class Reading:
    """`inherit=True` reads as the manual says. `False` is the other engine: each field runs
    between the keyframes that name it, and angles are plain numbers.
    """

    def __init__(self, scenario, inherit=True):
        self.inherit = inherit
        # For each field, the times and the values between which it runs.
        self.knots = {}
        state = {}
        lost = False
        for keyframe in with_baseline(scenario):
            named = {key: keyframe[key] for key in SENSORS if key in keyframe}
            if "location" in keyframe:
                lost = keyframe["location"].get("lat", 0) is None
                if not lost:
                    named |= keyframe["location"]
            state |= named
            given = state if inherit else named
            if lost:
                given = given | dict.fromkeys(LOCATION)
            for key, value in given.items():
                times, values = self.knots.setdefault(key, ([], []))
                times.append(keyframe["at_s"])
                values.append(value)

    def value(self, key, t):
        times, values = self.knots.get(key, ([], []))
        index = bisect_right(times, t) - 1
        if index < 0:
            return None
        if index + 1 == len(times) or None in values[index : index + 2]:
            return values[index]
        share = (t - times[index]) / (times[index + 1] - times[index])
        a, b = values[index : index + 2]
        if key in SENSORS:
            return [x + (y - x) * share for x, y in zip(a, b, strict=True)]
        goes_the_short_way = self.inherit and key in ("lng", "bearing_deg")
        change = turn(a, b) if goes_the_short_way else b - a
        value = a + change * share
        return round(value) if key == "satellites" else value

    def errors(self, t, message):
        if message["cmd"] == "sensor":
            pairs = zip(self.value(message["type"], t), message["values"], strict=True)
            return {message["type"]: max(abs(a - b) for a, b in pairs)}
        got = {key: self.value(key, t) for key in LOCATION}
        for key in LOCATION:
            assert (got[key] is None) == (message.get(key) is None), (t, got, message)
        if got["lat"] is None:
            return {}
        errors = {"position": metres(got, message)}
        for key in LOCATION[2:]:
            if got[key] is not None:
                change = message[key] - got[key]
                errors[key] = abs(turn(0, change) if key == "bearing_deg" else change)
        return errors


def with_baseline(scenario):
    """The baseline holds until the first keyframe, which is then a step."""
    keyframes = scenario["timeline"]
    hold = [scenario["baseline"] | {"at_s": 0}]
    if keyframes:
        hold.append(scenario["baseline"] | {"at_s": keyframes[0]["at_s"]})
    return hold + keyframes


def assert_bound(scenario, samples, tolerances=TOLERANCES):
    """Both readings keep to the tolerances at every `(t, message)`."""
    assert samples
    assert all(a["at_s"] < b["at_s"] for a, b in pairwise(scenario["timeline"]))
    for reading in (Reading(scenario), Reading(scenario, inherit=False)):
        for t, message in samples:
            for field, error in reading.errors(t, message).items():
                assert error <= tolerances[field] + 1e-6, (field, t, error, reading.inherit)
