"""Tells a recording, a scenario, a route and a field trace apart. Their readers name the exact format."""

import json
import re
import zlib
from pathlib import Path
from typing import Literal

from scproxy.errors import InputError
from scproxy.files.access import GZIP_MAGIC, YAML_SUFFIXES

Kind = Literal["recording", "scenario", "trace", "route"]

_HEAD_BYTES = 64 * 1024
# What zlib needs to be told to read a gzip header.
_GZIP_WINDOW_BITS = 31
_ROUTE_FORMATS = (
    *("route", "osrm", "valhalla", "graphhopper", "google"),
    *("openrouteservice", "opentripplanner", "tomtom", "here", "apple"),
)
_URL = re.compile(r"https?:[/\\]", re.IGNORECASE)
_RECORDING_HEADER = re.compile(r'\s*\{[^\n]*"scproxy"\s*:\s*\d')
_EVENT = re.compile(r'"kind"\s*:\s*"(open|command|response)"')
_SCENARIO = re.compile(r'"baseline"\s*:\s*\{|"at_s"\s*:', re.IGNORECASE)
# Other JSON has these too. Only where no position says otherwise do they show a scenario with parts missing.
_SCENARIO_KEYS = re.compile(r'"(baseline|timeline|duration_s|\$schema)"\s*:', re.IGNORECASE)
_TRACE_KEYS = re.compile(
    r'"(\w*lat(itude\w*|lng)?|coordinates|geometry|(\w+_)?x|acc(el)?x?|gyrox?|sensor|class)"\s*:', re.IGNORECASE
)


def detect_kind(path: Path, format: str | None) -> Kind:
    """`format` is what the user said that the file is."""
    try:
        if path.is_dir():
            return "trace"
        head, is_packed = _read_head(path)
    except (OSError, zlib.error) as error:
        if _URL.search(str(path)):  # Not shown, as it may hold a password.
            raise InputError("a source is a file or a folder, not a URL; a target goes after --to") from None
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if format:
        return _kind_of_format(format)
    if path.suffix.lower() in YAML_SUFFIXES:
        raise InputError(f"{path} is YAML, which no source is; pass a fault plan with --faults")

    text = head.decode(json.detect_encoding(head), "replace")
    if _RECORDING_HEADER.match(text):
        return "recording"
    from scproxy.routes.reading import is_route  # A recording is shown without numpy.

    if not _SCENARIO.search(text) and is_route(path, text):
        return "route"
    if not is_packed and _looks_like_scenario(path, text):
        return "scenario"
    if _looks_like_recording_without_header(path, text):
        return "recording"
    return "trace"


def _read_head(path: Path) -> tuple[bytes, bool]:
    """The first bytes of a file's content, and whether they had to be unpacked."""
    if path.exists() and not path.is_file():
        raise InputError(f"cannot read {path}: a source is read more than once, so save it to a file first")
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if not head.startswith(GZIP_MAGIC):
        return head, False
    return zlib.decompressobj(wbits=_GZIP_WINDOW_BITS).decompress(head, _HEAD_BYTES), True


def _kind_of_format(format: str) -> Kind:
    if format in _ROUTE_FORMATS:
        return "route"
    if format == "recording":
        return "recording"
    if format == "scenario":
        return "scenario"
    return "trace"


def _looks_like_scenario(path: Path, text: str) -> bool:
    opening = text.lstrip()[:1]
    # The name counts too, so that a scenario with a comment above it is explained by the reader of scenarios.
    is_json_object = opening == "{" or (path.suffix.lower() == ".json" and opening != "[")
    if not is_json_object:
        return False
    if _SCENARIO.search(text):
        return True
    return bool(_SCENARIO_KEYS.search(text)) and not _TRACE_KEYS.search(text)


def _looks_like_recording_without_header(path: Path, text: str) -> bool:
    """JSON lines are best explained as a recording, unless they are another program's log."""
    if not path.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson")):
        return False
    return bool(_EVENT.search(text)) or not _TRACE_KEYS.search(text)
