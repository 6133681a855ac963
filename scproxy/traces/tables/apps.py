"""The apps whose tables have names or units of their own."""

from collections.abc import Mapping
from typing import NamedTuple

from scproxy.traces.trace import ACCELEROMETER, ELLIPSOID, GRAVITY, LINEAR


class App(NamedTuple):
    """An app whose headers the common names would miss or misread. To teach us one, add a row to APPS."""

    name: str
    # A table is this app's if it has all the headers of any one group. Bars separate the groups.
    known_by: str
    # Its own names for fields or vectors, written as in the vocabulary. They rank first, and mean nothing else.
    names: Mapping[str, str] = {}
    # The units of fields or vectors whose headers name none.
    units: Mapping[str, str] = {}
    # Apple's accelerations have the opposite sign to Android's.
    apple_signs: bool = False
    # The values in its `fix` column that mean no fix, where they are not the usual ones.
    no_fix: tuple[str, ...] = ()
    # What a row must have under a header to be a sample.
    only: Mapping[str, str] = {}

    def wrote(self, headers: set[str]) -> bool:
        return any(headers.issuperset(group.split()) for group in self.known_by.split("|"))


_ANY_APP = App(name="", known_by="")
_TOOLBOX = {ACCELEROMETER: "gf", LINEAR: "a", "barometer": "p"}
# The first that fits is taken.
APPS = (
    App(
        "AndroSensor",
        known_by="timesincestartinms",
        names={"bearing_deg": "orientation", "satellites": "satellitesinrange"},
    ),
    App(
        "Google location history",
        known_by="latitudee7 longitudee7 source | latitudee7 longitudee7 devicetag",
        names={ELLIPSOID: "altitude"},
    ),
    App("Google Timeline", known_by="point time", names={"lat_lng": "point"}),
    App(
        "Google Timeline on an iPhone",
        known_by="point durationminutesoffsetfromstarttime",
        names={"lat_lng": "point", "time": "durationminutesoffsetfromstarttime", "start_time": "starttime"},
        units={"time": "min"},
    ),
    App("gpsd", known_by="class mode", names={"fix": "mode", "bearing_deg": "track"}, no_fix=("0", "1")),
    App("GPSLogger", known_by="elevation geoidheight", names={ELLIPSOID: "elevation"}),
    App("OwnTracks", known_by="tst", names={"time": "tst"}, units={"speed_mps": "km/h"}, only={"_type": "location"}),
    App("Physics Toolbox on iOS", known_by="gfx gftotal", names=_TOOLBOX, units={ACCELEROMETER: "g"}, apple_signs=True),
    App("Physics Toolbox", known_by="gfx gfy gfz | ax ay az at | wx p bx", names=_TOOLBOX, units={ACCELEROMETER: "g"}),
    App("Sensor Logger on a watch", known_by="secondselapsed accelerationx gravityx", names={LINEAR: "acceleration"}),
    App("Sensor Logger", known_by="secondselapsed", names={ELLIPSOID: "altitude", "note": "text"}),
    App(
        "SensorLog for iOS",
        known_by="loggingtime | accelerometeraccelerationx | motionuseraccelerationx",
        names={
            "time": "loggingtime | timestampsince1970 | accelerometertimestampsincereboot",
            ACCELEROMETER: "accelerometeracceleration",
            LINEAR: "motionuseracceleration",
            GRAVITY: "motiongravity",
            "gyroscope": "motionrotationrate | gyrorotation",
            "magnetometer": "motionmagneticfield | locationheading",
            "barometer": "altimeterpressure",
        },
        units={ACCELEROMETER: "g", LINEAR: "g", GRAVITY: "g", "barometer": "kPa"},
        apple_signs=True,
    ),
    App(
        "Torque",
        known_by="devicetime horizontaldilutionofprecision | devicetime gcalibrated",
        names={
            "accuracy_m": "accuracy | horizontaldilutionofprecision",
            "accelerometer_x": "gx gravityxg",
            "accelerometer_y": "gy gravityyg",
            "accelerometer_z": "gz gravityzg",
        },
    ),
    App("Traccar", known_by="fixtime servertime protocol | fixtime devicetime deviceid", units={"speed_mps": "kn"}),
    App(
        "u-blox",
        known_by="itow gspeed hmsl",
        names={ELLIPSOID: "height"},
        units={"time": "ms", "speed_mps": "mm/s", "accuracy_m": "mm", "altitude_m": "mm", ELLIPSOID: "mm"},
        no_fix=("0", "1", "5"),
    ),
)


def app_of(headers: set[str]) -> App:
    """The app that writes a table with these folded headers."""
    return next((app for app in APPS if app.wrote(headers)), _ANY_APP)
