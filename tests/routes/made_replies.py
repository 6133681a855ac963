"""One journey as each routing engine would reply with it, in the shapes that their manuals give."""

import flexpolyline
import numpy as np
import polyline

# 1,000 m to the north in 200 s, and then 1,000 m to the east in 50 s. Near 0,0 either precision gives valid places.
LINE = [(1, 2), (1.0045, 2), (1.00899, 2), (1.00899, 2.0045), (1.00899, 2.00899)]
STEPS = [(LINE[:3], 200, "Head north"), (LINE[2:], 50, "Turn right")]
# The first and the last point of each step.
INTERVALS = [[0, 2], [2, 4]]


def geojson(line):
    return {"type": "LineString", "coordinates": [[lng, lat, *more] for lat, lng, *more in line]}


def six(line):
    return polyline.encode(line, 6)


def osrm(encode=polyline.encode, *, key="routes", waypoints=True):
    """The overview is simplified, so only the steps have the corner."""
    steps = [
        {"geometry": encode(line), "distance": 1000, "duration": seconds, "maneuver": {"instruction": text}}
        for line, seconds, text in STEPS
    ]
    steps.append({"geometry": encode(LINE[-1:] * 2), "distance": 0, "duration": 0, "maneuver": {"type": "arrive"}})
    whole = {"distance": 2000, "duration": 250}
    found = {"geometry": encode(LINE[::4]), "legs": [{"steps": steps, "summary": "", **whole}], **whole}
    return {"code": "Ok", key: [found], "waypoints": [{"location": [2, 1]}] if waypoints else []}


def annotated(**annotation):
    found = {"geometry": six(LINE), "distance": 2000, "duration": 250}
    return {"code": "Ok", "routes": [found | {"legs": [{"steps": [], "annotation": annotation, "duration": 250}]}]}


def valhalla(units="kilometers", encode=six, **extra):
    unit = {"kilometers": 1000, "miles": 1609.344}[units]
    legs = [
        {
            "shape": encode(line),
            "summary": {"time": seconds, "length": 1000 / unit},
            "maneuvers": [{"instruction": text, "time": seconds, "length": 1000 / unit, "begin_shape_index": 0}],
            **extra,
        }
        for line, seconds, text in STEPS
    ]
    return {"trip": {"legs": legs, "units": units, "summary": {"time": 250, "length": 2000 / unit}}}


def with_heights(line, multiplier):
    """A polyline of three numbers a point, the third in centimetres."""
    changes = np.diff(np.round(np.array(line) * [multiplier, multiplier, 100]), axis=0, prepend=0)
    return "".join(polyline.encode([(change, 0)], 0)[:-1] for change in changes.ravel())


def graphhopper(points, **extra):
    steps = [
        {"text": text, "time": 1000 * seconds, "interval": interval}
        for (_, seconds, text), interval in zip(STEPS, INTERVALS, strict=True)
    ]
    path = {"points": points, "distance": 2000, "time": 250_000, "instructions": steps, "legs": [], **extra}
    return {"paths": [path]}


def directions():
    steps = [
        {
            "polyline": {"points": polyline.encode(line)},
            "distance": {"text": "1 km", "value": 1000},
            "duration": {"text": "some mins", "value": seconds / 2},
            "html_instructions": "<b>{}</b><div>{}</div>".format(*text.split()),
        }
        for line, seconds, text in STEPS
    ]
    leg = {
        "steps": steps,
        "distance": {"value": 2000},
        "duration": {"value": 125},
        "duration_in_traffic": {"value": 250},
    }
    return {"routes": [{"legs": [leg], "overview_polyline": {"points": polyline.encode(LINE[::4])}}], "status": "OK"}


def routes_api(line):
    steps = [
        {"distanceMeters": 1000, "staticDuration": f"{seconds}s", "navigationInstruction": {"instructions": text}}
        for _, seconds, text in STEPS
    ]
    return {"routes": [{"legs": [{"steps": steps}], "distanceMeters": 2000, "duration": "250s", "polyline": line}]}


def openrouteservice(line, units="m"):
    kilometre = {"m": 1000, "km": 1}[units]
    steps = [
        {"distance": kilometre, "duration": seconds, "instruction": text, "way_points": interval}
        for (_, seconds, text), interval in zip(STEPS, INTERVALS, strict=True)
    ]
    summary = {"distance": 2 * kilometre, "duration": 250}
    found = {"summary": summary, "segments": [summary | {"steps": steps}], "way_points": [0, 4]}
    metadata = {"query": {"units": units}}
    if isinstance(line, str):
        return {"routes": [found | {"geometry": line}], "metadata": metadata}
    return {"type": "FeatureCollection", "features": [{"properties": found, "geometry": line}], "metadata": metadata}


def named(line):
    return [{"latitude": lat, "longitude": lng} for lat, lng in line]


def tomtom(**line):
    summary = {"lengthInMeters": 2000, "travelTimeInSeconds": 250}
    instructions = [
        {"routeOffsetInMeters": 0, "travelTimeInSeconds": 0, "message": "Head north"},
        {"routeOffsetInMeters": 1000, "travelTimeInSeconds": 200, "message": "Turn right"},
    ]
    found = {"summary": summary, "legs": [{"summary": summary, **line}], "guidance": {"instructions": instructions}}
    return {"formatVersion": "0.0.12", "routes": [found]}


def here(encoded):
    actions = [
        {"length": 1000, "duration": seconds, "instruction": text, "offset": first}
        for (_, seconds, text), (first, _) in zip(STEPS, INTERVALS, strict=True)
    ]
    section = {"polyline": encoded, "actions": actions, "summary": {"length": 2000, "duration": 250}}
    return {"routes": [{"sections": [section]}]}


def apple(last_instruction=None):
    """Each instruction is for the end of its step, and the first step has no length."""
    parts = [
        (LINE[:1], 0, 0, "Head north"),
        (LINE[:3], 1000, 200, "Turn right"),
        (LINE[2:], 1000, 50, last_instruction),
    ]
    steps = [
        {"stepPathIndex": 2 - number, "distanceMeters": metres, "durationSeconds": seconds, "instructions": text}
        for number, (_, metres, seconds, text) in enumerate(parts)
    ]
    return {
        "routes": [{"distanceMeters": 2000, "durationSeconds": 250, "stepIndexes": [0, 1, 2]}],
        "steps": steps,
        "stepPaths": [named(line) for line, *_ in reversed(parts)],
    }


def itinerary(line_key):
    legs = [
        {"distance": 1000, "duration": seconds, line_key: {"points": polyline.encode(line)}}
        for line, seconds, _ in STEPS
    ]
    return {"duration": 400, "legs": legs}


def trace_attributes(*edges):
    """Valhalla's. Each of the two edges gets these values too."""
    placed = [
        edge | {"length": 1, "begin_shape_index": first} for edge, (first, _) in zip(edges, INTERVALS, strict=True)
    ]
    return {"units": "kilometers", "shape": six(LINE), "edges": placed, "matched_points": [{"lat": 1, "lon": 2}]}


def split_match(second_line=LINE[2:]):
    """OSRM's, of a trace with a gap."""
    parts = [(LINE[:3], 200), (second_line, 50)]
    matchings = [{"geometry": polyline.encode(line), "distance": 1000, "duration": seconds} for line, seconds in parts]
    return {"code": "Ok", "matchings": matchings, "tracepoints": [None, {"location": [2, 1]}]}


HILL = [(*place, 100 + 10 * number) for number, place in enumerate(LINE)]
REPLIES = {
    "osrm": osrm(),
    "osrm, six decimals": osrm(six),
    "osrm, six decimals by its distance": osrm(six, waypoints=False),
    "osrm, its start as text": osrm(six) | {"waypoints": [{"location": ["2", "1"]}]},
    "osrm, geojson": osrm(geojson),
    "osrm, match": osrm(key="matchings"),
    "osrm, one route alone": osrm(six)["routes"][0],
    "valhalla": valhalla(),
    "valhalla, miles and five decimals": valhalla("miles", polyline.encode),
    "graphhopper": graphhopper(polyline.encode(LINE)),
    "graphhopper, multiplier": graphhopper(six(LINE), points_encoded_multiplier=1e6),
    "graphhopper, elevation": graphhopper(with_heights(HILL, 1e5)),
    "graphhopper, geojson": graphhopper(geojson(HILL)),
    "google, directions": directions(),
    "google, the list alone": directions()["routes"],
    "google, routes": routes_api({"encodedPolyline": polyline.encode(LINE)}),
    "google, routes in geojson": routes_api({"geoJsonLinestring": geojson(LINE)}),
    "openrouteservice": openrouteservice(polyline.encode(LINE)),
    "openrouteservice, elevation in an even count of numbers": openrouteservice(with_heights([*HILL, HILL[-1]], 1e5)),
    "openrouteservice, geojson in kilometres": openrouteservice(geojson(LINE), units="km"),
    "tomtom": tomtom(points=named(LINE)),
    "tomtom, encoded": tomtom(encodedPolyline=polyline.encode(LINE, 7), encodedPolylinePrecision=7),
    "here": here(flexpolyline.encode(LINE, precision=6)),
    "apple": apple(),
}
WITHOUT_INSTRUCTIONS = {
    "opentripplanner": {"plan": {"itineraries": [itinerary("legGeometry")]}},
    "opentripplanner, GTFS": {"data": {"planConnection": {"edges": [{"node": itinerary("legGeometry")}]}}},
    "opentripplanner, Transmodel": {"data": {"trip": {"tripPatterns": [itinerary("pointsOnLink")]}}},
    "valhalla, speeds of edges": trace_attributes({"speed": 18}, {"speed": 72}),
    "valhalla, times of nodes": trace_attributes(*({"end_node": {"elapsed_time": t}} for t in (200, 250))),
    "osrm, a match in two parts": split_match(),
}
