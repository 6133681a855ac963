"""`info`, `lint`, `diff` and `report`: what can be said about a source."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from scproxy.analysis.comparison import Difference, compare
from scproxy.analysis.lint.findings import Finding
from scproxy.analysis.lint.linter import lint_recording
from scproxy.analysis.summary import summarise
from scproxy.api.loading import SourceLike, StrPath, load
from scproxy.errors import InputError
from scproxy.files.access import atomic_output, check_output
from scproxy.recording.reader import Recording
from scproxy.sources.detect import detect_kind
from scproxy.sources.without_places import WithoutPlaces
from scproxy.timeline.options import chosen_quantities, resolve_tolerances


def info(source: SourceLike) -> dict[str, Any]:
    """The facts about a source, as `scproxy info --json` prints them."""
    return summarise(load(source))


def lint(recording: StrPath, *, ignore: Iterable[str] = ()) -> list[Finding]:
    """What is wrong with the traffic in a recording, with repeats grouped. `ignore` names rules."""
    path = Path(recording)
    kind = detect_kind(path, None)
    if kind != "recording":
        advice = "`scproxy validate` checks scenarios" if kind == "scenario" else "`scproxy info` describes other files"
        raise InputError(f"{path} is not a recording, and lint checks recorded traffic; {advice}")
    return lint_recording(Recording(path), ignore)


def diff(
    a: SourceLike,
    b: SourceLike,
    *,
    tolerance: float | Mapping[str, float] | None = None,
    only: Iterable[str] | str | None = None,
) -> Difference:
    """Compare two sources, field by field, at the time of every sample of either.

    Two recordings are also compared by their traffic, unless `only` names the fields whose values matter.
    """
    tolerances = resolve_tolerances(tolerance)
    names = chosen_quantities("all" if only is None else only)
    difference = compare(load(a), load(b), tolerances, names, with_traffic=only is None)
    if not difference.fields:
        raise InputError("neither source has any of the fields that --only names")
    return difference


def report(
    source: SourceLike,
    output: StrPath,
    *,
    other: SourceLike | None = None,
    tiles: str | None = None,
    force: bool = False,
) -> Path:
    """Write one HTML page that shows a source, beside `other` if that is given."""
    from scproxy.page.markup import render

    path = Path(output)
    sources = [load(given) for given in (source, other) if given is not None]
    inputs = [input_path for loaded in sources for input_path in loaded.paths]
    check_output(path, inputs=inputs, force=force)

    first, *others = sources
    if first.options.move_to:
        others = [each if each.whole.first_fix else WithoutPlaces(each) for each in others]
    page = render([first, *others], tiles)
    with atomic_output(path) as file:
        file.write(page)
    return path
