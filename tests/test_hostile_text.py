"""Users' text stays text wherever it is written."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import scproxy
from tests import agents
from tests.support import HOSTILE, run, write_scenario

VISIBLE = HOSTILE.replace("\x1b", "\\x1b").replace("\x9b", "\\x9b")


@pytest.fixture
def source():
    path = write_scenario(Path("source.json"), [{"at_s": 0.1, "note": HOSTILE}], duration=0.2)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"name": HOSTILE}))
    return path


def test_in_a_terminal(source):
    scproxy.convert(source, "out.jsonl")
    assert VISIBLE in run("show", "out.jsonl").stdout
    assert VISIBLE in run("info", source).stdout

    document = run("info", source, "--json").stdout
    assert document.isascii()
    assert json.loads(document)["name"] == HOSTILE


def test_in_a_spreadsheet(source):
    scproxy.convert(source, "out.csv")
    rows = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert [row["note"] for row in rows if row["note"]] == ["'" + VISIBLE]
    assert scproxy.load("out.csv").timeline.notes == [(0.1, VISIBLE)]


def test_in_gpx(source):
    scproxy.convert(source, "out.gpx")
    names = ElementTree.parse("out.gpx").iterfind(".//{*}name")
    assert [name.text for name in names] == [VISIBLE] * 2
    assert scproxy.load("out.gpx").timeline.notes == [(0.1, VISIBLE)]


def test_in_junit(source):
    def refuse_fixes(line):
        return {"ok": False, "error": HOSTILE} if b"location" in line else agents.GREETING

    with agents.answering(refuse_fixes) as port:
        scproxy.replay(source, to=port, junit="junit.xml")
    assert ElementTree.parse("junit.xml").find(".//error").get("message").endswith(VISIBLE)
