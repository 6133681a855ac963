"""What a CSV header means, whatever its case, spacing or unit."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple
from unicodedata import normalize

from scproxy.errors import InputError
from scproxy.text import unknown_choice
from scproxy.timeline.options import WIRE_KEYS
from scproxy.traces.sensors import ACCELEROMETER, GRAVITY, LINEAR, STANDARD_GRAVITY

AXES = "xyz"
VECTORS = {
    ACCELEROMETER: "totalacceleration accelerometer acceleration accel acc a",
    LINEAR: "linearacceleration linearaccel linacc useracceleration useraccel",
    GRAVITY: "gravity grav",
    "gyroscope": "gyroscope gyro gyr rotationrate angularvelocity g",
    "magnetometer": "magnetometer magneticfield magnet mag m",
}
# For each field, the names that mean it. Bars separate ranks, and the earliest rank in a file wins.
_NAMES = {
    "time": "secondselapsed | time | timestamp datetime utctime timeutc isotime unixtime epoch utc "
    "| elapsed elapsedtime timeelapsed t seconds secs millis | date",
    "date": "date utcdate day",
    "lat": "lat latitude",
    "lng": "lng lon long longitude",
    "accuracy_m": "horizontalaccuracy hacc accuracyhorizontal | accuracy | acc eph",
    "satellites": "satellites sats sat numsats numsatellites satellitesused satcount nsat",
    "altitude_m": "altitudeabovemeansealevel altitudemsl | altitude alt | elevation ele elev height | altitudewgs84",
    "speed_mps": "speed groundspeed | velocity vel spd",
    "bearing_deg": "bearing | course cog | direction heading",
    "hdop": "hdop",
    "fix": "fix fixtype fixquality valid",
    "barometer": "barometer pressure airpressure barometricpressure baro",
    "gap": "gapafter",
    "note": "note annotation",
    **{
        f"{vector}_{axis}": " | ".join(f"{name}{axis} {axis}{name}" for name in names.split())
        for vector, names in VECTORS.items()
        for axis in AXES
    },
}
_RANKS = {
    field: {name: rank for rank, group in enumerate(names.split("|")) for name in group.split()}
    for field, names in _NAMES.items()
}

_LENGTH = {"m": 1, "meters": 1, "metres": 1, "ft": 0.3048, "feet": 0.3048, "km": 1000, "cm": 0.01, "mm": 0.001}
_ANGLE = {"deg": 1, "degrees": 1, "dd": 1, "rad": math.degrees(1), "e7": 1e-7, "semicircles": 180 / 2**31}
_ACCELERATION = {"ms2": 1, "mps2": 1, "ms": 1, "mss": 1, "g": STANDARD_GRAVITY, "mg": STANDARD_GRAVITY / 1000}
_UNITS: dict[str, Mapping[str, float]] = {
    "time": {"s": 1, "sec": 1, "seconds": 1, "ms": 1e-3, "millis": 1e-3, "milliseconds": 1e-3, "us": 1e-6}
    | {"micros": 1e-6, "ns": 1e-9, "nanos": 1e-9, "min": 60, "minutes": 60, "h": 3600},
    "speed_mps": dict.fromkeys(["ms", "mps"], 1.0)
    | dict.fromkeys(["kmh", "kph", "kmph", "kmhr"], 1 / 3.6)
    | dict.fromkeys(["kn", "kt", "kts", "knots"], 1852 / 3600)
    | {"mph": 0.44704, "fts": 0.3048},
    "gyroscope": {"rads": 1, "radps": 1} | dict.fromkeys(["degs", "dps", "s"], math.radians(1)),
    "magnetometer": {"ut": 1, "t": 1, "microtesla": 1, "nt": 1e-3, "mt": 1e3, "gauss": 100, "g": 100, "mg": 0.1},
    "barometer": {"hpa": 1, "mbar": 1, "mb": 1, "pa": 0.01, "kpa": 10, "inhg": 33.8639, "mmhg": 1.33322},
    **dict.fromkeys(["lat", "lng", "bearing_deg"], _ANGLE),
    **dict.fromkeys(["accuracy_m", "altitude_m"], _LENGTH),
    **dict.fromkeys([ACCELEROMETER, LINEAR, GRAVITY], _ACCELERATION),
}
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_SOURCE_PREFIX = re.compile(r"^(gps|gnss|location|position)(?=.)")
# The unit of a bare X, Y or Z column can settle its sensor, except for acceleration.
_SENSOR_OF_UNIT = {"rads": "gyroscope", "ut": "magnetometer", "hpa": "barometer"}


class Column(NamedTuple):
    position: int
    # What takes its values to the protocol's unit; None where the header names no unit that we know.
    factor: float | None


def fold(text: str) -> str:
    """Lower-case letters and digits only."""
    return re.sub(r"[^a-z0-9]", "", normalize("NFKC", text).lower().replace("\u03bc", "u"))


def is_unit(cell: str) -> bool:
    return any(fold(cell) in units for units in _UNITS.values())


def map_columns(headers: list[str], chosen: Mapping[str, str], bare_sensor: str | None) -> dict[str, Column]:
    """The column for each field. `bare_sensor` is what plain X, Y and Z mean in this file."""
    parts = [_split(header, bare_sensor) for header in headers]
    columns = {}
    for field, header in _chosen_fields(chosen).items():
        matching = [index for index, each in enumerate(headers) if each.strip() == header.strip()]
        matching = matching or [
            index for index, each in enumerate(headers) if fold(header) in (fold(each), parts[index][0])
        ]
        if matching:
            units = _units_of(field)
            suffix = max(
                (unit for unit in units if re.search(rf"[\W_]{unit}$", headers[matching[0]].lower())), default=""
            )
            columns[field] = Column(matching[0], units.get(parts[matching[0]][1] or suffix))
    taken = {column.position for column in columns.values()}
    for field in (field for field in _NAMES if field not in _chosen_fields(chosen)):
        found = [
            (*match, index)
            for index, part in enumerate(parts)
            if index not in taken and (match := _match(field, *part))
        ]
        if not found and field in ("lat", "lng"):
            words = [
                set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", header).lower())) for header in headers
            ]
            found = [(0, None, index) for index in range(len(headers)) if words[index] & _RANKS[field].keys()]
        best = [each for each in found if each[0] == min(rank for rank, _, _ in found)]
        # The same speed or time is often given in several units, and then any one will do.
        repeated = len({factor for _, factor, _ in best}) < len(best) and field != "time"
        if repeated or (len(best) > 1 and field in ("lat", "lng")):
            options = " or ".join(f"'{headers[index].strip()}'" for _, _, index in best[:5])
            raise AmbiguousHeaderError(f"{field} could be {options}; choose with --column {field}=HEADER")
        if best:
            columns[field] = Column(best[0][2], best[0][1])
    return columns


class AmbiguousHeaderError(InputError):
    """Several columns could hold one field."""


def _chosen_fields(chosen: Mapping[str, str]) -> dict[str, str]:
    fields = {}
    for name, header in chosen.items():
        meant = [field for field, names in _RANKS.items() if fold(name) == fold(field) or fold(name) in names]
        if not meant:
            raise InputError("--column: " + unknown_choice("field", name, _NAMES))
        fields[name if name in _NAMES else WIRE_KEYS.get(name, meant[0])] = header
    return fields


def _split(header: str, bare_sensor: str | None) -> tuple[str, str]:
    """The folded name, and any unit in brackets."""
    header = normalize("NFKC", header)
    unit = fold("".join(_BRACKETED.findall(header)[-1:]))
    name = _SOURCE_PREFIX.sub("", fold(_BRACKETED.sub("", header)))
    if name in tuple(AXES) and (sensor := _SENSOR_OF_UNIT.get(unit, bare_sensor)):
        name = sensor if sensor == "barometer" else fold(sensor) + name
    return name, unit


def _units_of(field: str) -> Mapping[str, float]:
    return _UNITS.get(field) or _UNITS.get(field[:-2], {})


def _match(field: str, name: str, unit: str) -> tuple[int, float | None] | None:
    """The rank of a name for a field, and its unit's factor."""
    ranks, units = _RANKS[field], _units_of(field)
    if name in ranks:
        return ranks[name], units.get(unit or name)
    for suffix in sorted(units, key=len):
        if name.endswith(suffix) and (stem := name[: -len(suffix)].removesuffix("in")) in ranks and len(stem) > 1:
            return ranks[stem], units[suffix]
    return None
