"""Scenario files: loading one, and writing one whose bound has been checked on disk."""

import math
from pathlib import Path
from typing import Any

from scproxy.errors import InputError, InvalidDocumentError, ScproxyError
from scproxy.sources.documents import is_plan
from scproxy.sources.files import atomic_output
from scproxy.timeline.compaction import compact, worst_errors
from scproxy.timeline.samples import MAX_DURATION_S, Timeline
from scproxy.timeline.scenario import ScenarioReader
from scproxy.timeline.scenario_text import parse_scenario_lines, scenario_lines
from scproxy.timeline.ticks import check_tick_count


def read_scenario(document: Any, name: str) -> tuple[Timeline, list[str]]:
    """The timeline and any warnings."""
    from scproxy.timeline.scenario_model import check_shape

    if is_plan(document):
        raise InputError(f"{name} is a fault plan, not a source; pass it with --faults")
    errors, warnings = check_shape(document)
    if errors:
        raise InvalidDocumentError(name, errors)
    reader = ScenarioReader()
    timeline = reader.read(document, document.get("timeline", []))
    if reader.errors:
        raise InvalidDocumentError(name, reader.errors)
    try:
        check_tick_count(timeline, 0, timeline.duration)
    except InputError as error:
        raise InvalidDocumentError(name, [f"duration_s: {error}"]) from None
    return timeline, warnings + reader.warnings


def write_scenario(timeline: Timeline, path: Path, tolerances: dict[str, float]) -> tuple[int, dict[str, float]]:
    """The number of keyframes, and the worst error for each quantity in the file as it was read back."""
    check_tick_count(timeline, 0, timeline.duration)
    if timeline.duration > MAX_DURATION_S:
        raise InputError(f"a scenario may last {MAX_DURATION_S:,} s at most; pick a part with --start and --end")
    keyframes = compact(timeline, tolerances)
    with atomic_output(path) as file:
        file.writelines(scenario_lines(timeline, keyframes))
        file.seek(0)
        worst = worst_errors(timeline, ScenarioReader().read(*parse_scenario_lines(file)))
        for name, error in worst.items():
            if math.isnan(error) or error > tolerances[name]:
                raise ScproxyError(
                    f"{path} was not written: {name} would be off by {error:g}, past its tolerance. That is a "
                    f"bug in scproxy; please report it, and try --tolerance {name}=0"
                )
    return len(keyframes.t), worst
