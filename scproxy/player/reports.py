"""A replay's result as a file: JSON for `--report`, and JUnit XML for `--junit`."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

import orjson

from scproxy.player.result import ReplayResult
from scproxy.text import printable

_SUITE_PREFIX = "scproxy replay: "
# How each kind of report begins.
_OUR_OUTPUT = re.compile(rb'\{\s*"scproxy_report"|<\?xml[^>]*>\s*<testsuites name="' + _SUITE_PREFIX.encode())
_OPENING_BYTES = 200
# What JUnit calls a case and each outcome, and the count of them.
_TOTALS = {"testcase": "tests", "error": "errors", "failure": "failures", "skipped": "skipped"}


class _TestCase(NamedTuple):
    name: str
    # What JUnit calls it if there is a message. Without one, the case has passed.
    outcome: Literal["error", "failure", "skipped"]
    message: str | None


def json_report(result: ReplayResult) -> bytes:
    return orjson.dumps({"scproxy_report": 1, **result.as_json()}, option=orjson.OPT_INDENT_2)


def junit_report(result: ReplayResult) -> bytes:
    """A suite for each source on each agent, with a case for the replay itself and one for each check."""
    root = ElementTree.Element("testsuites", name=printable(_SUITE_PREFIX + result.source))
    for run in result.runs or [result]:
        root.append(_suite(run, is_one_of_several=bool(result.runs)))
    _add_totals(root, result.duration_s)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def remove_earlier_reports(paths: Iterable[Path], *, inputs: Iterable[Path] = ()) -> None:
    """Delete what an earlier replay wrote there, so that it cannot pass for the outcome of this one."""
    for path in paths:
        with suppress(OSError):
            is_an_input = any(each.exists() and path.samefile(each) for each in inputs)
            if path.is_file() and not is_an_input and _is_a_report(path):
                path.resolve().unlink()


def _is_a_report(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_OUR_OUTPUT.match(file.read(_OPENING_BYTES)))


def _suite(run: ReplayResult, *, is_one_of_several: bool) -> ElementTree.Element:
    title = printable(_SUITE_PREFIX + (run.label if is_one_of_several else run.source))
    suite = ElementTree.Element("testsuite", name=title)
    for case in _cases(run):
        name = f"{case.name}: {run.label}" if is_one_of_several else case.name
        element = ElementTree.SubElement(suite, "testcase", classname=title, name=printable(name))
        if case.message is not None:
            message = printable(case.message)
            ElementTree.SubElement(element, case.outcome, message=message).text = message
    _add_totals(suite, run.duration_s)
    return suite


def _cases(run: ReplayResult) -> list[_TestCase]:
    return [
        _TestCase("replay", "error", run.error),
        *(_TestCase(each.name, "failure", None if each.passed else each.message) for each in run.assertions),
        *(_TestCase(name, "skipped", f"scproxy does not evaluate {name}") for name in run.skipped),
    ]


def _add_totals(element: ElementTree.Element, seconds: float) -> None:
    for tag, total in _TOTALS.items():
        element.set(total, str(len(element.findall(f".//{tag}"))))
    element.set("time", f"{seconds:.3f}")
