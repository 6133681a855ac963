"""One short walk in every format."""

import io
import json
import struct
import zipfile
from functools import reduce

from fitdecode.utils import compute_crc

POINTS = [(0, 48.1, 11.5), (1, 48.1001, 11.5002), (3, 48.1002, 11.5004)]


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


def fit_file(points):
    # One definition of the `record` message: timestamp, latitude and longitude.
    body = struct.pack("<BBBHB", 0x40, 0, 0, 20, 3) + bytes([253, 4, 0x86, 0, 4, 0x85, 1, 4, 0x85])
    for t, *position in points:
        semicircles = [0x7FFFFFFF if degrees is None else round(degrees * 2**31 / 180) for degrees in position]
        body += struct.pack("<BIii", 0, 1_100_000_000 + t, *semicircles)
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
