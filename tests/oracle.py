"""A second reading of scenarios and routes, in plain Python. It shares no code with the product."""

import math
from bisect import bisect_right
from itertools import pairwise

EQUATOR_RADIUS_M = 6_378_137
MEAN_RADIUS_M = 6_371_008.8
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


def unit_vector(point):
    lat, lng = math.radians(point["lat"]), math.radians(point["lng"])
    return math.cos(lat) * math.cos(lng), math.cos(lat) * math.sin(lng), math.sin(lat)


def metres(a, b):
    """On the larger of the two spheres, so that an error is never too small."""
    return 2 * EQUATOR_RADIUS_M * math.asin(min(1, math.dist(unit_vector(a), unit_vector(b)) / 2))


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


def along(a, b, share):
    """A point on the great circle between two others."""
    start = unit_vector(a)
    end = unit_vector(b)
    angle = 2 * math.asin(min(1, math.dist(start, end) / 2))
    if angle == 0:
        return a
    weights = (math.sin((1 - share) * angle), math.sin(share * angle))
    x, y, z = (weights[0] * p + weights[1] * q for p, q in zip(start, end, strict=True))
    return {"lat": math.degrees(math.atan2(z, math.hypot(x, y))), "lng": math.degrees(math.atan2(y, x))}


class RouteReading:
    """The motion that a route states, as the manual describes it. It knows the spellings that `convert` writes."""

    def __init__(self, text):
        # The phone's place at each of these times. It jumps between two that are equal.
        self.times = []
        self.places = []
        # From each of these times on, the accuracy that it reports, or None for a loss.
        self.reception_times = [0]
        self.receptions = [5]
        self._clock = 0
        self._accuracy = 5
        self._last_move = None
        for line in text.splitlines():
            self._add(*line.split())

    def _add(self, action, *words):
        if action == "goto":
            self._pass({"goto": 1, "travel": 0.002}.get(self._last_move, 0), self.places[-1:])
            self._pass(0, [place_in(words[0])])
        elif action == "travel":
            place = place_in(words[0])
            length = metres(self.places[-1], place) * MEAN_RADIUS_M / EQUATOR_RADIUS_M
            self._pass(length / (float(words[1].removesuffix("km/h")) / 3.6), [place])
        elif action == "wait":
            self._pass(float(words[0]), self.places[-1:])
        elif action == "lose":
            self._receive(None, delay=0.002 if self._last_move in ("goto", "travel") else 0)
        elif action == "recover":
            self._receive(self._accuracy)
        elif action == "accuracy":
            self._accuracy = float(words[0])
            self._receive(self.receptions[-1] and self._accuracy)
        if action in ("goto", "travel", "wait"):
            self._last_move = action

    def _pass(self, seconds, places):
        self._clock += seconds
        self.times += [self._clock] * len(places)
        self.places += places

    def _receive(self, accuracy, delay=0):
        self.reception_times.append(max(self._clock + delay, self.reception_times[-1]))
        self.receptions.append(accuracy)

    def accuracy(self, t):
        return self.receptions[bisect_right(self.reception_times, t + 1e-6) - 1]

    def place(self, t):
        index = bisect_right(self.times, t + 1e-6) - 1
        if index + 1 == len(self.times):
            return self.places[-1]
        share = (t - self.times[index]) / (self.times[index + 1] - self.times[index])
        return along(self.places[index], self.places[index + 1], share)


def place_in(word):
    lat, lng = word.split(",")
    return {"lat": float(lat), "lng": float(lng)}


def assert_route_bound(text, samples, tolerance=2):
    """At every `(t, fix)`, the route is as lost as the fix, or near it and about as accurate."""
    assert samples
    route = RouteReading(text)
    for t, message in samples:
        assert (route.accuracy(t) is None) == (message["lat"] is None), t
        if message["lat"] is not None:
            assert metres(route.place(t), message) <= tolerance + 1e-6, t
            assert abs(route.accuracy(t) - message["accuracy_m"]) <= TOLERANCES["accuracy_m"], t
