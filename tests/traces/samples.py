"""One short walk in every format, and what the tests of traces use to make other files."""

import io
import json
import struct
import zipfile
from datetime import UTC, datetime

from fitdecode.utils import compute_crc

# The time, the latitude and the longitude of each point.
WALK = [[0, 48.1, 11.5], [1, 48.1001, 11.5002], [3, 48.1002, 11.5004]]
NOON = datetime(2021, 3, 4, 12, tzinfo=UTC).timestamp()


def north(metres):
    """The latitude that far north of 48°."""
    return round(48 + metres / 111_195.08, 7)


def stamp(t):
    return f"2027-01-02T10:{t // 60:02}:{t % 60:02}Z"


def each(template):
    """The template, filled in for each point of the walk."""
    return "".join(template.format(t=t, lat=lat, lng=lng, time=stamp(t)) for t, lat, lng in WALK)


def rows(template, count=12):
    """Lines of a drive north at 10 m/s."""
    return "".join(template.format(t=t, ms=1000 * t, time=stamp(t), lat=north(10 * t)) + "\n" for t in range(count))


def drive(header, row, count=20):
    """A table of a drive north at 10 m/s. `row` makes the cells before the position from the second."""
    return f"{header},lat,lng\n" + "".join(f"{row(t)},{north(10 * t)},11\n" for t in range(count))


def gpx_points(timed_latitudes, kind="trkpt"):
    return "".join(f'<{kind} lat="{lat}" lon="11"><time>{stamp(t)}</time></{kind}>' for t, lat in timed_latitudes)


def gpx(*segments):
    """One track. Each segment is a list of times and latitudes."""
    inside = "".join(f"<trkseg>{gpx_points(segment)}</trkseg>" for segment in segments)
    return f"<gpx><trk>{inside}</trk></gpx>"


def sentence(body):
    checksum = 0
    for byte in body.encode():
        checksum ^= byte
    return f"${body}*{checksum:02x}"


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def fit_definition(message, fields, app_fields=()):
    """Each field is its number, its size and its type."""
    header = 0x60 if app_fields else 0x40
    data = struct.pack("<BBBHB", header, 0, 0, message, len(fields)) + b"".join(map(bytes, fields))
    if app_fields:
        data += bytes([len(app_fields)]) + b"".join(map(bytes, app_fields))
    return data


def fit_app_field(name):
    """The messages that declare an app, and a field of its own."""
    name = name.encode() + b"\0"
    app = fit_definition(207, [(3, 1, 2)]) + bytes([0, 0])
    field = fit_definition(206, [(0, 1, 2), (1, 1, 2), (2, 1, 2), (3, len(name), 7)]) + bytes([0, 0, 0, 2]) + name
    return app + field


def fit_file(points, own_field=None):
    """Records at 11 m/s. `own_field` names a field of an app's, whose value is always 99."""
    time_place_and_speed = [(253, 4, 0x86), (0, 4, 0x85), (1, 4, 0x85), (6, 2, 0x84)]
    if own_field:
        body = fit_app_field(own_field) + fit_definition(20, time_place_and_speed, app_fields=[(0, 1, 0)])
    else:
        body = fit_definition(20, time_place_and_speed)
    for t, *position in points:
        semicircles = [0x7FFFFFFF if degrees is None else round(degrees * 2**31 / 180) for degrees in position]
        body += struct.pack("<BIiiH", 0, 1_100_000_000 + t, *semicircles, 11_000)
        if own_field:
            body += bytes([99])
    data = struct.pack("<BBHI4s", 12, 16, 2100, len(body), b".FIT") + body
    return data + struct.pack("<H", compute_crc(data))


SAMPLES = {
    "gpx": '<?xml version="1.0" encoding="UTF-8"?>\n<gpx xmlns="http://www.topografix.com/GPX/1/1">\n'
    '<wpt lat="1" lon="1"/><trk><name>Café</name><trkseg>\n'
    + each('<trkpt lon="{lng}" lat="{lat}"><time>{time}</time></trkpt>\n')
    + "</trkseg></trk></gpx>\n",
    "tcx": f"<TrainingCenterDatabase><Trackpoint><Time>{stamp(0)}</Time></Trackpoint>\n"
    + each(
        "<Trackpoint><Time>{time}</Time><Position><LatitudeDegrees>{lat}</LatitudeDegrees>"
        "<LongitudeDegrees>{lng}</LongitudeDegrees></Position></Trackpoint>\n"
    )
    + "</TrainingCenterDatabase>",
    "kml": "<kml><Placemark><Point><coordinates>1,1</coordinates></Point></Placemark><Placemark><gx:Track>\n"
    + each("<when>{time}</when>\n")
    + each("<gx:coord>{lng} {lat} 500</gx:coord>\n")
    + "</gx:Track></Placemark></kml>",
    "geojson": json.dumps(
        {
            "type": "Feature",
            "properties": {"coordTimes": [stamp(t) for t, _, _ in WALK]},
            "geometry": {"type": "LineString", "coordinates": [[lng, lat] for _, lat, lng in WALK]},
        },
        indent=1,
    ),
    "json": json.dumps({"log": [{"time": stamp(t), "at": {"lat": lat, "lng": lng}} for t, lat, lng in WALK]}, indent=1),
    "nmea": "# a comment\n"
    + "".join(
        sentence(f"GNRMC,10000{t}.00,A,48{(lat - 48) * 60:07.4f},N,011{(lng - 11) * 60:07.4f},E,1.0,,020127,,") + "\n"
        for t, lat, lng in WALK
    ),
    "csv": "time,lat,lon,elevation,accuracy,bearing,speed,provider\n" + each("{time},{lat},{lng},500,4,,1.2,gps\n"),
    "phyphox": '"Time (s)","Latitude (°)","Longitude (°)","Velocity (m/s)"\n' + each("{t}E0,{lat},{lng},NaN\n"),
    "sensorlogger": "time,seconds_elapsed,longitude,latitude\n" + each("170000000{t}000000000,{t},{lng},{lat}\n"),
    "gnsslogger": "# Fix,Provider,LatitudeDegrees,LongitudeDegrees,UnixTimeMillis\n"
    "# UncalGyro,utcTimeMillis,UncalGyroXRadPerSec,UncalGyroYRadPerSec,UncalGyroZRadPerSec,DriftX,DriftY,DriftZ\n"
    "UncalGyro,1700000000000,1,2,3,0.1,0.2,0.3\nFix,NLP,1,1,1700000000500\n"
    + each("Fix,GPS,{lat},{lng},170000000{t}000\n"),
    "fit": fit_file(WALK),
}
