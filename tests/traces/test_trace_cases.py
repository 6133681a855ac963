"""The made-up traces in ../shared that were once misread, each against its right outcome."""

import json
from datetime import date

import numpy as np
import pytest

import scproxy
from tests.support import SHARED, needs_shared, played
from tests.traces.samples import read_options

LISTS = [SHARED / "cases" / folder / "cases.json" for folder in ("traces", "loggers")] if SHARED.is_dir() else []
ROWS = [row | {"path": path.parent / row["file"]} for path in LISTS for row in json.loads(path.read_text("utf-8"))]
ROWS = [row for row in ROWS if row["file"] != "route-osrm.json"]  # It is a route.


def outcome(path, keys, options):
    found = scproxy.info(scproxy.load(path, **options))
    for _, message in reversed(played(path, **options)):
        fields = {message["type"]: message["values"]} if message["cmd"] == "sensor" else message
        found |= {f"first_{key}": value for key, value in fields.items()}
    if "first_barometer" in found:
        found["first_barometer"] = found["first_barometer"][0]
    if "derived_speed_range" in keys:
        speeds = scproxy.load(path, derive_motion=True).timeline.channels["location"].values[:, 5]
        found["derived_speed_range"] = np.round([speeds.min(), speeds.max()], 1).tolist()
    return {key: found.get(key) for key in keys}


@needs_shared
@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_the_case(row):
    path, options = row["path"], read_options(row.get("args", []))
    try:
        messages = " ".join(scproxy.info(scproxy.load(path, **options))["notices"])
    except scproxy.InputError as error:
        assert any(word in str(error) for word in row.get("message_names", row.get("or_message_names", []))), error
        return
    exported, expected = scproxy.convert(scproxy.load(path, **options), "out.csv").output.read_text(), row["expect"]
    assert row.get("export_has", "") in exported
    assert row.get("export_lacks", "\0").replace("TODAY", str(date.today())) not in exported
    assert row.get("never_says", "\0") not in messages
    assert row.get("never_sends", "\0") not in json.dumps(played(path, **options), separators=(",", ":"))
    if "--loss-after" in row.get("or_message_names", []):  # Nothing in the file says that its track is a plan.
        assert "--loss-after" in messages
        expected = {key: value for key, value in expected.items() if key != "losses"}
    assert outcome(path, expected, options) == {key: pytest.approx(value, abs=1e-3) for key, value in expected.items()}
