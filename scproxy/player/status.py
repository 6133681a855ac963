"""Where a replay is, as `status` reports it."""

import math
from typing import Any

from scproxy.player.link import Link
from scproxy.player.run import Run
from scproxy.text import moment
from scproxy.units import shown_speed

# A target that has owed a reply for longer is shown as overdue.
_OVERDUE_S = 1


def status_of(run: Run) -> dict[str, Any]:
    playback = run.playback
    program = playback.cursor.program
    position = playback.position
    return {
        "mode": "replay",
        "source": run.settings.source_names[playback.cursor.source],
        "source_number": playback.cursor.source + 1,
        "sources": len(run.settings.sources),
        "position_s": round(program.source_time(position), 3),
        "played_s": round(playback.moment().t, 3),
        "start_s": program.start,
        "end_s": program.end,
        "pass": program.pass_at(position) + 1,
        "passes": program.passes if program.passes < math.inf else None,
        "paused": playback.playhead.paused,
        "seeking": playback.seek is not None,
        "speed": shown_speed(playback.playhead.speed),
        "seed": run.settings.faults.seed,
        "commands": max(delivery.sent for delivery in run.result_builder.deliveries),
        "lateness_ms": round(playback.lateness * 1000, 3),
        "faults": playback.engine.status(),
        "targets": [_target_status(link) for link in run.links.all],
    }


def description_of(run: Run) -> str:
    """The moment, the seed and the active faults: what it takes to see a failure again."""
    status = status_of(run)
    in_pass = f", pass {status['pass']}" if status["passes"] != 1 else ""
    place = f"{moment(status['position_s'])} of {status['source']}{in_pass}"
    always_on = [entry.name for entry in run.settings.faults.entries if entry.built_in]
    active = ", ".join(run.playback.active_faults + always_on) or "none"
    return f"scproxy: the replay was at {place}; seed {status['seed']}; active faults: {active}"


def _target_status(link: Link) -> dict[str, Any]:
    return {"name": link.name, "state": link.state, "error": link.error, "overdue": link.silent_for > _OVERDUE_S}
