"""The names that the headers of tables commonly use, in their folded form."""

import re
from collections import defaultdict
from collections.abc import Mapping
from unicodedata import normalize

from scproxy.traces.trace import ACCELEROMETER, ELLIPSOID, GEOID, GRAVITY, LINEAR

AXES = "xyz"
# The names of each sensor that has three axes, the best first.
VECTORS = {
    ACCELEROMETER: "totalacceleration accelerationincludinggravity accelerometer acceleration accel acc a",
    LINEAR: "linearacceleration linearaccelerometer linearaccel linacc useracceleration useraccel",
    GRAVITY: "gravity grav",
    "gyroscope": "gyroscope gyro gyr rotationrate angularvelocity g w",
    "magnetometer": "magnetometer magneticfield magnet mag m b",
}
# The fields of each sensor.
SENSOR_FIELDS = {vector: [f"{vector}_{axis}" for axis in AXES] for vector in VECTORS} | {"barometer": ["barometer"]}
# For each field, the names that mean it. Bars separate ranks, and the earliest rank in a file wins.
_NAMES = {
    "time": "secondselapsed | fixtime | time | timestamp datetime utctime timeutc isotime unixtime epoch utc "
    "| devicetime localtime lcltime ts | elapsed elapsedtime timeelapsed timesincestart elapsedrealtime uptime t "
    "seconds second secs sec millis millissincegpsepoch secondssincegpsepoch itow tow",
    "start_time": "",
    "date": "date utcdate localdate lcldate day",
    "year": "year",
    "month": "month",
    "hour": "hour hours",
    "minute": "minute minutes min",
    # A pair of numbers in JSON has an x and a y.
    "lat": "lat latitude | latlngx latlonx lnglaty lonlaty",
    "lng": "lng lon long longitude | latlngy latlony lnglatx lonlatx",
    "lat_lng": "latlng latlon latlong latitudelongitude | lnglat lonlat longlat longitudelatitude",
    "north_south": "ns latns latdir latref latituderef lathemisphere",
    "east_west": "ew lonew londir lonref longituderef lonhemisphere",
    "accuracy_m": "horizontalaccuracy hacc accuracyhorizontal horaccuracy horizaccuracy | accuracy | acc eph",
    "satellites": "satellitesused satsused satused usedsatellites | satellites sats sat numsats numsatellites satcount "
    "satellitecount nsat nsats numsv",
    "altitude_m": "altitudeabovemeansealevel altitudeabovesealevel altitudemsl altmsl mslaltitude heightmsl hmsl "
    "| altitude alt | elevation ele elev height",
    ELLIPSOID: "ellipsoidheight ellipsoidalheight ellipsoidaltitude ellipsoidalaltitude heightellipsoid "
    "altitudeellipsoid heightaboveellipsoid altitudewgs84 heightwgs84 althae hae",
    GEOID: "geoidheight geoidseparation geoidalseparation geoidsep geoidundulation undulation geoid",
    "speed_mps": "speed groundspeed speedoverground 2dspeed speed2d gndspd gspeed sog | velocity vel spd",
    "bearing_deg": "bearing | course cog courseoverground truecourse trk gcrs trackangle trackdeg "
    "| direction heading hdg headmot",
    "hdop": "hdop horizontaldilutionofprecision",
    "fix": "fix fixtype fixquality | valid isvalid | fixmode",
    "barometer": "barometer pressure airpressure barometricpressure atmosphericpressure baro",
    "gap": "gapafter",
    "note": "note annotation",
    **{vector: names.replace(" ", " | ") for vector, names in VECTORS.items()},
}
# What a header may begin with, or have in brackets, and mean the same.
SOURCES = ("gps", "gnss", "location", "position")
FIELDS = [field for key in _NAMES for field in SENSOR_FIELDS.get(key, [key])]
# For each name, the fields that it means, and its rank for each.
Meanings = dict[str, dict[str, int]]

# A µ that a legacy code page has turned into the replacement character, too.
_MICRO = re.compile("\u03bc|\ufffd(?=[st]\\b)")
# A shorter name of a sensor, such as `a`, would be found in the name of any file.
_SHORTEST_SENSOR_NAME = 3


def meanings_of(names: Mapping[str, str], first_rank: int = 0) -> Meanings:
    """The names of a vector stand for those of its three axes, as `acc` does for `accx` and `xacc`."""
    meanings: Meanings = defaultdict(dict)
    for key, groups in names.items():
        for rank, group in enumerate(groups.split("|"), start=first_rank):
            for name in group.split():
                if key in VECTORS:
                    for axis in AXES:
                        meanings[name + axis][f"{key}_{axis}"] = rank
                        meanings[axis + name][f"{key}_{axis}"] = rank
                else:
                    meanings[name][key] = rank
    return dict(meanings)


COMMON = meanings_of(_NAMES)


def fold(text: str) -> str:
    """Lower-case letters and digits only."""
    plain = _MICRO.sub("u", normalize("NFKC", text).lower())
    return re.sub(r"[\W_]", "", plain)


def without_axis(field: str) -> str:
    """`gyroscope` for `gyroscope_x`. Any other field stays as it is."""
    vector = field.rpartition("_")[0]
    return vector if vector in VECTORS else field


def sensor_named(name: str) -> str | None:
    """The sensor that a file or a list is named after, which is what its bare X, Y and Z columns hold."""
    stem = fold(name)
    if "withoutg" in stem or "linear" in stem:
        return LINEAR
    found = []
    for vector, words in VECTORS.items():
        found += [(len(word), vector) for word in words.split() if len(word) >= _SHORTEST_SENSOR_NAME and word in stem]
    if not found:
        return None
    _, with_longest_name = max(found)
    return with_longest_name
