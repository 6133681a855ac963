"""Checks that a written file, as it was read back, is within the tolerances of its source."""

from pathlib import Path

import numpy as np

from scproxy import progress
from scproxy.errors import ScproxyError
from scproxy.protocol.fields import QUANTITIES
from scproxy.timeline.interpolator import errors, values_at
from scproxy.timeline.samples import Series, Timeline

# Samples are compared this many at a time, which keeps memory flat.
_CHUNK_ROWS = 8192


def check_bound(source: Timeline, written: Timeline, tolerances: dict[str, float], path: Path) -> dict[str, float]:
    """Returns, for each quantity in the source, its largest error at the time of any sample."""
    progress.report("checking")
    found: dict[str, float] = {}
    for channel, series in source.channels.items():
        found |= _worst_errors(series, written.channels[channel])
    worst = {name: found[name] for name in QUANTITIES if name in found}
    for name, error in worst.items():
        if not error <= tolerances[name]:
            raise ScproxyError(
                f"{path} was not written: {name} would be off by {error:g}, past its tolerance. That is a "
                f"bug in scproxy; please report it, and try --tolerance {name}=0"
            )
    return worst


def _worst_errors(source: Series, written: Series) -> dict[str, float]:
    quantities = {name: quantity for name, quantity in QUANTITIES.items() if quantity.channel == source.channel}
    worst: dict[str, float] = {}
    for first in range(0, len(source.t), _CHUNK_ROWS):
        times = source.t[first : first + _CHUNK_ROWS]
        wanted = values_at(source, times)
        got = values_at(written, times)
        for name, quantity in quantities.items():
            is_absent = np.isnan(wanted[:, quantity.columns[0]]).all()
            if not is_absent:
                worst[name] = max(worst.get(name, 0), float(errors(name, wanted, got).max()))
    if written.t[0] != source.t[0]:  # Silence and a loss look alike above.
        return dict.fromkeys(worst, np.inf)
    return worst
