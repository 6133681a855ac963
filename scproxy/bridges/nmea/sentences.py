"""A fix as the NMEA 0183 sentences of a receiver, in the form that gpsd reads back unchanged."""

from datetime import UTC, datetime
from functools import cache, reduce
from operator import xor

from scproxy.bridges.driver import Fix, decimal
from scproxy.units import MPS_PER_KNOT

# gpsd reports an error of this many metres for each unit of HDOP.
_METRES_PER_HDOP = 19
_SMALLEST_HDOP = 0.001
# How many satellites one sentence of each kind holds.
_GSA_SLOTS = 12
_GSV_SLOTS = 4
_GPS_SATELLITES = 32
# gpsd takes fewer satellites than this in GGA for a loss. GSA has the true count.
_FEWEST_IN_GGA = 3
_MOST_IN_GGA = 99
# All satellites are at one height, since from any other sky gpsd would work out an accuracy to replace ours.
_ELEVATION_DEG = 45
_SIGNAL_DB = 40


def cycle(fix: Fix | None, unix_ms: int) -> bytes:
    """The sentences for one fix or loss. In any other order, gpsd reports twice or a fix late."""
    seconds, milliseconds = divmod(unix_ms, 1000)
    moment = datetime.fromtimestamp(seconds, UTC)
    clock = f"{moment:%H%M%S}.{milliseconds:03}"
    date = f"{moment:%d%m%y}"
    if fix is None:
        report = _sentences(f"GPRMC,{clock},V,,,,,,,{date},,,N", f"GPGGA,{clock},,,,,0,00,,,M,,M,,")
        return _sentences("GPGSA,A,1" + "," * 15) + sky(None) + report
    return _satellites_used(fix) + sky(fix) + _report(fix, clock=clock, date=date)


def sky(fix: Fix | None) -> bytes:
    """The satellites in view, without which gpsd tells its clients of none. These sentences have no time or place."""
    return _satellites_in_view(_satellite_count(fix))


def _report(fix: Fix, *, clock: str, date: str) -> bytes:
    latitude = _angle(fix.lat, width=2, positive="N", negative="S")
    longitude = _angle(fix.lng, width=3, positive="E", negative="W")
    metres = decimal(fix.accuracy_m, places=2)
    altitude = "" if fix.altitude_m is None else decimal(fix.altitude_m, places=2)
    knots = "" if fix.speed_mps is None else decimal(fix.speed_mps / MPS_PER_KNOT, places=3)
    course = "" if fix.bearing_deg is None else decimal(round(fix.bearing_deg, 2) % 360, places=2)
    satellites = fix.satellites or _satellite_count(fix)
    satellites = min(max(satellites, _FEWEST_IN_GGA), _MOST_IN_GGA)
    return _sentences(
        f"GPRMC,{clock},A,{latitude},{longitude},{knots},{course},{date},,,A",
        f"GPGBS,{clock},{metres},{metres},{metres},,,,",
        f"GPGGA,{clock},{latitude},{longitude},1,{satellites:02},{_hdop(fix)},{altitude},M,0.0,M,,",
    )


def _satellites_used(fix: Fix) -> bytes:
    count = _satellite_count(fix)
    talker = "GN" if count > _GSA_SLOTS else "GP"  # gpsd adds up several GSA sentences only from GN.
    dimensions = 2 if fix.altitude_m is None else 3
    hdop = _hdop(fix)
    return _sentences(*(f"{talker}GSA,A,{dimensions},{slots},{hdop},{hdop},{hdop}" for slots in _gsa_slots(count)))


@cache
def _gsa_slots(count: int) -> list[str]:
    """The satellites' numbers for each sentence. The last is filled up with empty slots."""
    slots = [f"{number:02}" for number in range(1, count + 1)] + [""] * _GSA_SLOTS
    return [",".join(slots[first : first + _GSA_SLOTS]) for first in range(0, max(count, 1), _GSA_SLOTS)]


@cache
def _satellites_in_view(tracked: int) -> bytes:
    count = max(tracked, 1)  # gpsd ignores an empty sky, so one is in view even when none is tracked.
    signal = _SIGNAL_DB if tracked else ""
    satellites = []
    for number in range(1, count + 1):
        azimuth = number * 360 // (count + 1)
        satellites.append(f"{number:02},{_ELEVATION_DEG},{azimuth:03},{signal}")
    pages = [",".join(satellites[first : first + _GSV_SLOTS]) for first in range(0, count, _GSV_SLOTS)]
    return _sentences(*(f"GPGSV,{len(pages)},{number},{count:02},{page}" for number, page in enumerate(pages, 1)))


def _satellite_count(fix: Fix | None) -> int:
    if fix is None:
        return 0
    if fix.satellites is None:
        return _GSA_SLOTS
    return min(fix.satellites, _GPS_SATELLITES)


def _hdop(fix: Fix) -> str:
    return decimal(max(fix.accuracy_m / _METRES_PER_HDOP, _SMALLEST_HDOP), places=3)


def _angle(degrees: float, *, width: int, positive: str, negative: str) -> str:
    """Whole degrees and then minutes, and the hemisphere."""
    # Rounded before it is split, or 59.9999999 minutes would be written as 60.
    millionths_of_minutes = round(abs(degrees) * 60e6)
    whole, millionths = divmod(millionths_of_minutes, 60_000_000)
    hemisphere = negative if degrees < 0 else positive
    return f"{whole:0{width}}{millionths / 1e6:09.6f},{hemisphere}"


def _sentences(*bodies: str) -> bytes:
    lines = []
    for body in map(str.encode, bodies):
        checksum = reduce(xor, body)
        lines.append(b"$%s*%02X\r\n" % (body, checksum))
    return b"".join(lines)
