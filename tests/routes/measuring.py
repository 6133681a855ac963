"""What an app could work out from the commands that it gets, by arithmetic that shares nothing with the product."""

import numpy as np

import scproxy
from tests.support import delivered

RADIUS_M = 6_371_008.8


def vectors(places):
    """Metres from the Earth's centre."""
    lat, lng = np.radians(np.array(places, float)).T
    return RADIUS_M * np.column_stack([np.cos(lat) * np.cos(lng), np.cos(lat) * np.sin(lng), np.sin(lat)])


def farthest_from_line(points, line):
    starts = line[:-1]
    legs = np.diff(line, axis=0)
    squares = np.maximum((legs**2).sum(axis=1), 1e-12)

    def distance(point):
        shares = (((point - starts) * legs).sum(axis=1) / squares).clip(0, 1)
        return np.linalg.norm(starts + shares[:, None] * legs - point, axis=1).min()

    return max(map(distance, points))


class Fixes:
    """What a source sends. It is left in played.jsonl too."""

    def __init__(self, source, **read):
        loaded = source if isinstance(source, scproxy.Source) else scproxy.load(source, **read)
        self.commands = delivered(scproxy.convert(loaded, "played.jsonl", force=True).output)
        fixes = [(t, message) for t, message in self.commands if message.get("lat") is not None]
        self.t = np.array([t for t, _ in fixes])
        self.places = [(message["lat"], message["lng"]) for _, message in fixes]
        self.speeds = np.array([message["speed_mps"] for _, message in fixes])
        self.bearings = np.array([message["bearing_deg"] for _, message in fixes])
        self.points = vectors(self.places)
        self.metres = np.linalg.norm(np.diff(self.points, axis=0), axis=1).sum()

    def check_car_limits(self):
        """Both by the stated speeds and bearings, and by the positions alone."""
        on_ticks = self.t % 1 == 0
        speeds = self.speeds[on_ticks]
        mean_speeds = (speeds[:-1] + speeds[1:]) / 2
        legs = np.diff(self.points[on_ticks], axis=0)
        covered = np.linalg.norm(legs, axis=1)
        assert self.speeds[0] == 0
        assert self.speeds[-1] == 0
        assert (np.abs(covered - mean_speeds) < 0.5).all()

        for accelerations in (np.diff(speeds), np.diff(covered)):
            assert (accelerations >= -2).all()
            assert (accelerations <= 1.5).all()

        if np.abs(np.array(self.places)[:, 0]).max() < 89:  # Over a pole the bearing flips without a turn.
            turns = np.abs((np.diff(self.bearings[on_ticks]) + 180) % 360 - 180)
            assert (turns <= 47).all()
            assert (np.radians(turns) * mean_speeds <= 2.5).all()

        ahead = legs[:-1] + legs[1:]
        sideways = np.linalg.norm(np.cross(np.diff(legs, axis=0), ahead), axis=1)
        assert (sideways <= 2.5 * np.linalg.norm(ahead, axis=1) + 1e-6).all()

    def strays_from(self, places):
        """How far the track gets from this line, or the line from the track."""
        line = vectors(places)
        return max(farthest_from_line(self.points, line), farthest_from_line(line, self.points))

    def readings(self, sensor):
        """The times, and the rows of values."""
        sent = [(t, message["values"]) for t, message in self.commands if message.get("type") == sensor]
        times, values = zip(*sent, strict=True)
        return np.array(times), np.array(values)

    def reckoning_error(self):
        """The worst error of dead reckoning from the first fix on, as a share of the whole distance."""
        t, accelerometer = self.readings("accelerometer")
        _, gyroscope = self.readings("gyroscope")
        gaps = np.diff(t, append=t[-1])
        speeds = self.speeds[0] + np.cumsum(accelerometer[:, 1] * gaps)
        headings = np.radians(self.bearings[0]) - np.cumsum(gyroscope[:, 2] * gaps)
        reckoned = np.interp(self.t, t, np.cumsum(speeds * np.exp(1j * headings) * gaps))

        lat, lng = np.radians(self.places).T
        legs = np.diff(lat) + 1j * np.diff(np.unwrap(lng)) * np.cos(lat[1:])
        reported = RADIUS_M * np.append(0, np.cumsum(legs))
        return np.abs(reckoned - reported).max() / self.metres
