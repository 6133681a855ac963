"""The made-up traces in ../shared that were once misread, each against its right outcome."""

import json
from datetime import date

import numpy as np
import pytest

import scproxy
from scproxy.timeline.samples import SPEED
from tests.support import SHARED, needs_shared, played
from tests.traces.reading import QUOTE, read_options, said


def all_cases():
    cases = []
    for folder in ("traces", "loggers", "files") if SHARED.is_dir() else ():
        listing = SHARED / "cases" / folder / "cases.json"
        cases += [case | {"path": listing.parent / case["file"]} for case in json.loads(listing.read_text("utf-8"))]
    return cases


def first_values(commands):
    """The first value that is sent of each field and each sensor."""
    values = {}
    for _, message in commands:
        fields = {message["type"]: message["values"]} if message["cmd"] == "sensor" else message
        for key, value in fields.items():
            values.setdefault(f"first_{key}", value[0] if key == "barometer" else value)
    return values


def outcome(path, keys, options):
    found = scproxy.info(scproxy.load(path, **options)) | first_values(played(path, **options))
    if "derived_speed_range" in keys:
        speeds = scproxy.load(path, derive_motion=True).timeline.track.values[:, SPEED]
        found["derived_speed_range"] = np.round([speeds.min(), speeds.max()], 1).tolist()
    return {key: found.get(key) for key in keys}


def check_texts(case, source, commands):
    exported = scproxy.convert(source, "out.csv").output.read_text()
    if "export_has" in case:
        assert case["export_has"] in exported
    if "export_lacks" in case:
        assert case["export_lacks"].replace("TODAY", str(date.today())) not in exported
    if "never_says" in case:
        assert case["never_says"] not in said(source)
    if "never_sends" in case:
        assert case["never_sends"] not in json.dumps(commands, separators=(",", ":"))


@needs_shared
@pytest.mark.parametrize("case", all_cases(), ids=lambda case: case["file"])
def test_the_case(case):
    path = case["path"]
    options = read_options(case.get("args", []))
    words = case.get("message_names", case.get("or_message_names", []))
    try:
        source = scproxy.load(path, **options)
    except scproxy.InputError as error:
        message = str(error).replace(QUOTE, "'")  # The cases quote as a POSIX shell does.
        assert any(word in message for word in words), error
        return
    check_texts(case, source, played(path, **options))

    expected = dict(case["expect"])
    if "--loss-after" in words:  # Nothing in the file says that its track is a plan.
        assert "--loss-after" in said(source)
        expected.pop("losses", None)
    found = outcome(path, expected, options)
    for key, value in expected.items():
        # The cases give a duration to a tenth of a second.
        assert found[key] == pytest.approx(value, abs=0.01 if key == "duration_s" else 1e-3), key
