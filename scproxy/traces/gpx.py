"""GPX 1.0 and 1.1: track points, or else route points, or else waypoints."""

from scproxy.timeline.samples import Note
from scproxy.traces.fixes import Point, add_points, apply_bounds
from scproxy.traces.raw import Trace
from scproxy.traces.times import parse_one_time
from scproxy.traces.xml_records import read_records

_KINDS = ("trkpt", "rtept", "wpt")
_NAMES = ("trk/name", "rte/name", "metadata/name")
_FIELDS = {
    **{f"{kind}.{key}": field for kind in _KINDS for key, field in (("lat", "lat"), ("lon", "lng"))},
    **dict.fromkeys(["hacc", "accuracy", "accuracy_horizontal", "horizontalaccuracy"], "accuracy_m"),
    **dict.fromkeys(["course", "bearing"], "bearing_deg"), "heading": "heading",
    "ele": "altitude_m", "time": "time", "sat": "satellites", "hdop": "hdop", "speed": "speed_mps",
    "fix": "fix", "gap": "gap", "lost_at": "lost_at", "note": "note",
}  # fmt: skip


def read(text: str) -> Trace:
    trace = Trace()
    points: dict[str, list[Point]] = {kind: [] for kind in _KINDS}
    outside: dict[str, str] = {}
    for name, pairs in read_records(text, _KINDS, trace.notices):
        if name not in points:
            for key, value in pairs:
                outside.setdefault(f"{name.partition('/')[0]}/{key}", value)
            continue
        point = {_FIELDS[key]: value for key, value in pairs if key in _FIELDS}
        if "note" in point and name == "wpt":
            trace.notes.append(Note(parse_one_time(point.get("time", "")), point["note"]))
            continue
        if point.get("fix", "").strip().lower() == "none":
            point["no_fix"] = "yes"
        if "heading" in point:  # The compass, which stands in only where there is no course.
            point.setdefault("bearing_deg", point["heading"])
        points[name].append(point)
        if "lost_at" in point:
            points[name].append({"time": point["lost_at"], "no_fix": "yes"})

    chosen = points["trkpt"] or points["rtept"] or points["wpt"]
    if "osmand" in outside.get("/gpx.creator", "").lower():
        for point in chosen:
            point.setdefault("accuracy_m", point.pop("hdop", ""))
    trace.name = next((outside[key].strip() for key in _NAMES if key in outside), "")
    apply_bounds(trace, chosen, {key.removeprefix("extensions/"): value for key, value in outside.items()})
    add_points(trace, chosen)
    return trace
