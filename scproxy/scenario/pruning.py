"""Takes out of finished keyframes what a reader does not need: surplus digits, and keyframes that change nothing."""

import numpy as np

from scproxy.protocol.fields import LOCATION
from scproxy.scenario.bands import MOST_DECIMALS
from scproxy.scenario.layout import Keyframes
from scproxy.timeline.samples import LAT, LNG, Timeline, same


def with_short_coordinates(keyframes: Keyframes) -> Keyframes:
    if LOCATION not in keyframes.tables:
        return keyframes
    track = keyframes.tables[LOCATION].copy()
    track[:, [LAT, LNG]] = track[:, [LAT, LNG]].round(MOST_DECIMALS) + 0.0  # Adding 0 turns -0 into 0.
    return keyframes._replace(tables=keyframes.tables | {LOCATION: track})


def without_needless(keyframes: Keyframes, timeline: Timeline) -> Keyframes:
    """A keyframe is needless if it has no note, begins no channel, and has the values of both its neighbours."""
    changes = np.zeros(len(keyframes.t) - 1, bool)
    for table in keyframes.tables.values():
        changes |= ~same(table[:-1], table[1:]).all(axis=1)
    # The last keyframe of a compaction states how everything ends. A scenario's own would be left empty.
    needed = np.append(True, changes) | np.append(changes, not keyframes.kept)
    note_times = [note.t for note in timeline.notes]
    needed |= np.isin(keyframes.t, note_times)
    needed[np.searchsorted(keyframes.t, [series.t[0] for series in timeline.channels.values()])] = True

    opens_with_baseline = keyframes.opens_with_baseline
    if keyframes.kept and keyframes.t[0] == 0 and 0 not in note_times and not changes[:1].any():
        # The baseline holds until the first keyframe, so one at 0 s is needed only where it stands elsewhere.
        opens_with_baseline |= _begins_at_baseline(keyframes, timeline)
    return keyframes._replace(
        t=keyframes.t[needed],
        tables={channel: table[needed] for channel, table in keyframes.tables.items()},
        opens_with_baseline=opens_with_baseline,
    )


def _begins_at_baseline(keyframes: Keyframes, timeline: Timeline) -> bool:
    if timeline.baseline is None or LOCATION not in keyframes.tables:
        return True
    return timeline.baseline == tuple(keyframes.tables[LOCATION][0, [LAT, LNG]].tolist())
