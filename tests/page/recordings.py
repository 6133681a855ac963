"""Small runs for the page's tests."""

from pathlib import Path

import scproxy
from tests.support import LOSS, OK, PING, encode, fix, reading, write_scenario

PAGE = Path("report.html")
RECORDING = Path("run.jsonl")
REFUSAL = {"ok": False, "error": "no such field"}
MISSPELLED = {"cmd": "location", "lat": 48, "lon": 11, "accuracy_m": 5}
# Of latitude, in 0.0001°, which is how far these runs go in a second.
METRES_PER_STEP = 11.1195


def write(path, *steps):
    """Each step is a time and a note, or a time, a command and perhaps its reply."""
    events = [{"scproxy": 1, "started": "2027-01-02T10:00:00Z"}, {"t": 0, "conn": 1, "kind": "open"}]
    for t, what, *reply in sorted(steps, key=lambda step: step[0]):
        if isinstance(what, str):
            events.append({"t": t, "kind": "note", "text": what})
        else:
            events.append({"t": t, "conn": 1, "kind": "command", "msg": what})
            events.append({"t": t + 0.002, "conn": 1, "kind": "response", "msg": reply[0] if reply else OK})
    path.write_bytes(encode(*events, {"t": t + 1, "kind": "end"}))
    return path


def drive(path=RECORDING):
    """North for 20 s from the first fix, with a loss from 12 to 15 s. The file's own clock is 10 s ahead."""
    fixes = [(10 + n, fix(48 + n / 10_000, speed_mps=n)) for n in range(20) if not 12 <= n < 15]
    readings = [(10.25 + n / 2, reading("gyroscope", 0, 0, n / 100)) for n in range(38)]
    troubles = [(15.5, MISSPELLED, REFUSAL), (17.5, {"cmd": "wifi", "results": []})]
    notes = [(4, "app opened"), (7, "logged in"), (22, "tunnel")]
    return write(path, (2, PING), *fixes, *readings, *troubles, *notes, (22, LOSS))


def north(name="north.json", duration=1000, notes=None, **baseline):
    """A scenario that goes 0.0001° a second. `notes` are by their times."""
    times = sorted({0, duration, *(notes or {})})
    keyframes = [{"at_s": t, "location": {"lat": round(48 + t / 10_000, 7)}} for t in times]
    for keyframe in keyframes:
        if notes and keyframe["at_s"] in notes:
            keyframe["note"] = notes[keyframe["at_s"]]
    return write_scenario(Path(name), keyframes, duration=duration, **baseline)


def report(source, other=None, tiles=None, **read):
    other = other and scproxy.load(other, **read)
    return scproxy.report(scproxy.load(source, **read), PAGE, other=other, tiles=tiles, force=True)
