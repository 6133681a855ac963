"""Writes a scenario whose bound has been checked on disk."""

from dataclasses import replace
from pathlib import Path

from scproxy import progress
from scproxy.errors import InputError
from scproxy.files.access import MAX_FILE_BYTES, atomic_output
from scproxy.outputs.bound import check_bound
from scproxy.scenario.bands import MOST_DECIMALS
from scproxy.scenario.compaction import compact
from scproxy.scenario.document import parse_scenario
from scproxy.scenario.layout import scenario_lines
from scproxy.scenario.pruning import with_short_coordinates, without_needless
from scproxy.scenario.rewriting import keep_keyframes
from scproxy.timeline.options import resolve_tolerances
from scproxy.timeline.samples import MAX_DURATION_S, Timeline
from scproxy.timeline.ticks import check_tick_count

# Rounding to eight decimals moves a place by up to this.
_ROUNDING_M = 0.0008
_REMEDY = "raise --tolerance, or pick a part with --start and --end"


def write_scenario(
    timeline: Timeline, path: Path, tolerances: dict[str, float] | None, *, as_authored: bool = False
) -> tuple[int, dict[str, float]]:
    """The number of keyframes, and the worst error for each quantity in the file as it was read back.

    Without tolerances every sample stays a keyframe, which suits a timeline that was a scenario before. If that
    is still `as_authored`, even those stay that change nothing: someone put them there.
    """
    check_tick_count(timeline, 0, timeline.duration)
    if timeline.duration > MAX_DURATION_S:
        raise InputError(f"a scenario may last {MAX_DURATION_S:,} s at most; pick a part with --start and --end")
    if tolerances is None:
        keyframes = keep_keyframes(timeline)
        tolerances = resolve_tolerances()
    else:
        keyframes = compact(timeline, tolerances)
    if tolerances["position"] >= _ROUNDING_M:
        keyframes = with_short_coordinates(keyframes)
        if timeline.baseline:
            lat, lng = timeline.baseline
            timeline = replace(timeline, baseline=(round(lat, MOST_DECIMALS), round(lng, MOST_DECIMALS)))
    if not (as_authored and keyframes.kept):
        keyframes = without_needless(keyframes, timeline)
    with atomic_output(path) as file:
        progress.report("writing")
        file.writelines(scenario_lines(timeline, keyframes))
        if file.tell() > MAX_FILE_BYTES:
            raise InputError(f"{path} would be larger than a scenario's limit of {MAX_FILE_BYTES:,} bytes; {_REMEDY}")
        file.seek(0)
        try:
            written, _ = parse_scenario(file.read(), "the scenario")
        except InputError as error:
            raise InputError(f"{path} was not written, as it could not be read again: {error}; {_REMEDY}") from None
        worst = check_bound(timeline, written, tolerances, path)
    return keyframes.written, worst
