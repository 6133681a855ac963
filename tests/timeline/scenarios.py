"""Small scenarios as timelines, and the files that come of them."""

import json
from pathlib import Path

from scproxy.outputs.scenario_file import write_scenario
from scproxy.scenario.document import parse_scenario, read_scenario
from scproxy.timeline.ticks import tick_commands

OUT = Path("out.json")


def at(t, lat, lng, **fields):
    return {"at_s": t, "location": {"lat": lat, "lng": lng, **fields}}


def scenario(*keyframes, duration=10, start=(0, 0), **head):
    baseline = {"location": {"lat": start[0], "lng": start[1], "accuracy_m": 5}} if start else {}
    baseline |= head.pop("baseline", {})
    timeline, _ = read_scenario({"duration_s": duration, "baseline": baseline, "timeline": keyframes, **head}, "it")
    return timeline


def written(timeline, tolerances=None):
    count, _ = write_scenario(timeline, OUT, tolerances, as_authored=True)
    document = json.loads(OUT.read_text("utf-8"))
    assert count == len(document["timeline"])
    return document


def sent(timeline):
    commands = tick_commands(timeline, 0, timeline.duration, timeline.channels)
    return [(command.t, json.loads(command.line)) for command in commands]


def sent_from_file():
    return sent(read(OUT))


def read(path):
    timeline, _ = parse_scenario(path.read_bytes(), "it")
    return timeline


def times_and_notes(keyframes):
    return [(keyframe["at_s"], keyframe.get("note")) for keyframe in keyframes]
