"""One short walk in every format, and what the tests of traces use to make and read files."""

import io
import json
import struct
import zipfile
from functools import reduce
from pathlib import Path

import numpy as np
from fitdecode.utils import compute_crc

import scproxy

POINTS = [(0, 48.1, 11.5), (1, 48.1001, 11.5002), (3, 48.1002, 11.5004)]


WALK = [list(point) for point in POINTS]


def load(content, name="trace.txt", **read):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return scproxy.load(name, **read)


def read_options(args):
    """Command-line options as the keywords of `load`."""
    options = {"columns": {}, "where": {}}
    for flag, value in zip(args[::2], args[1::2], strict=True):
        if flag in ("--column", "--where"):
            options["columns" if flag == "--column" else "where"].update([value.split("=", 1)])
        else:
            options[flag[2:].replace("-", "_")] = value
    return options


def table(source, channel="location", columns=slice(0, 2)):
    """The time and some values of each sample, with None for what is absent."""
    series = source.timeline.channels[channel]
    rows = np.column_stack([series.t, series.values[:, columns]]).round(5).tolist()
    return [[None if cell != cell else cell for cell in row] for row in rows]


def first(source, channel="location"):
    """The values of the first sample."""
    return table(source, channel, slice(None))[0][1:]


def said(source):
    return "\n".join(source.notices)


def north(metres):
    """The latitude that far north of 48°."""
    return round(48 + metres / 111_195.08, 7)


def stamp(t):
    return f"2027-01-02T10:{t // 60:02}:{t % 60:02}Z"


def each(template):
    return "".join(template.format(t=t, lat=lat, lng=lng, time=stamp(t)) for t, lat, lng in POINTS)


def gpx(timed_latitudes):
    points = "".join(f'<trkpt lat="{lat}" lon="11"><time>{stamp(t)}</time></trkpt>' for t, lat in timed_latitudes)
    return f"<gpx><trk><trkseg>{points}</trkseg></trk></gpx>"


def sentence(body):
    return f"${body}*{reduce(lambda total, byte: total ^ byte, body.encode(), 0):02x}"


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def fit_file(points, own_field=None):
    """Records at 11 m/s. `own_field` names a field of an app's, whose value is always 99."""
    body, app_definition, app_value = b"", b"", b""
    if own_field:
        name = own_field.encode() + b"\0"
        body += struct.pack("<BBBHB", 0x40, 0, 0, 207, 1) + bytes([3, 1, 2, 0, 0])
        body += struct.pack("<BBBHB", 0x40, 0, 0, 206, 4) + bytes([0, 1, 2, 1, 1, 2, 2, 1, 2, 3, len(name), 7])
        body += bytes([0, 0, 0, 2]) + name
        app_definition, app_value = bytes([1, 0, 1, 0]), bytes([99])
    # One definition of the `record` message: timestamp, latitude, longitude and speed.
    body += struct.pack("<BBBHB", 0x60 if own_field else 0x40, 0, 0, 20, 4)
    body += bytes([253, 4, 0x86, 0, 4, 0x85, 1, 4, 0x85, 6, 2, 0x84]) + app_definition
    for t, *position in points:
        semicircles = [0x7FFFFFFF if degrees is None else round(degrees * 2**31 / 180) for degrees in position]
        body += struct.pack("<BIiiH", 0, 1_100_000_000 + t, *semicircles, 11_000) + app_value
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
            "properties": {"coordTimes": [stamp(t) for t, _, _ in POINTS]},
            "geometry": {"type": "LineString", "coordinates": [[lng, lat] for _, lat, lng in POINTS]},
        },
        indent=1,
    ),
    "json": json.dumps(
        {"log": [{"time": stamp(t), "at": {"lat": lat, "lng": lng}} for t, lat, lng in POINTS]}, indent=1
    ),
    "nmea": "# a comment\n"
    + "".join(
        sentence(f"GNRMC,10000{t}.00,A,48{(lat - 48) * 60:07.4f},N,011{(lng - 11) * 60:07.4f},E,1.0,,020127,,") + "\n"
        for t, lat, lng in POINTS
    ),
    "csv": "time,lat,lon,elevation,accuracy,bearing,speed,provider\n" + each("{time},{lat},{lng},500,4,,1.2,gps\n"),
    "phyphox": '"Time (s)","Latitude (°)","Longitude (°)","Velocity (m/s)"\n' + each("{t}E0,{lat},{lng},NaN\n"),
    "sensorlogger": "time,seconds_elapsed,longitude,latitude\n" + each("170000000{t}000000000,{t},{lng},{lat}\n"),
    "gnsslogger": "# Fix,Provider,LatitudeDegrees,LongitudeDegrees,UnixTimeMillis\n"
    "# UncalGyro,utcTimeMillis,UncalGyroXRadPerSec,UncalGyroYRadPerSec,UncalGyroZRadPerSec,DriftX,DriftY,DriftZ\n"
    "UncalGyro,1700000000000,1,2,3,0.1,0.2,0.3\nFix,NLP,1,1,1700000000500\n"
    + each("Fix,GPS,{lat},{lng},170000000{t}000\n"),
    "fit": fit_file(POINTS),
}
