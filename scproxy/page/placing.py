"""Gives events their places. It looks only at tracks that the page shows, so it cannot give another place away."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from scproxy.page.content import ListedEvent
from scproxy.places import Place
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.samples import LAT, LNG, Series

TRUE_PLACE = "true place, no fix"
LAST_FIX = "last fix"
NO_POSITION = "no position"
OUTSIDE = "outside this part"
# As many as the samples have. More would only make a report larger.
_DECIMALS = 7


class LayerTrack(NamedTuple):
    layer: int
    track: Series | None

    def positions_at(self, times: Sequence[float]) -> list[Place | None]:
        if self.track is None:
            return [None] * len(times)
        rows = values_at(self.track, np.array(times, float))[:, [LAT, LNG]]
        return [None if np.isnan(lat) else (lat, lng) for lat, lng in rows.tolist()]

    def last_fixes_at(self, times: Sequence[float]) -> list[Place | None]:
        if self.track is None or self.track.lost.all():
            return [None] * len(times)
        has_fix = ~self.track.lost
        held = np.ones(has_fix.sum(), bool)
        fixes = Series(self.track.channel, self.track.t[has_fix], self.track.values[has_fix], held)
        return LayerTrack(self.layer, fixes).positions_at(times)


def with_place(event: ListedEvent, place: Place | None, layer: int, remark: str = "") -> ListedEvent:
    if place is None:
        return replace(event, place_remark=NO_POSITION)
    lat, lng = place
    return replace(event, place=(round(lat, _DECIMALS), round(lng, _DECIMALS)), place_layer=layer, place_remark=remark)


def placed(
    events: Sequence[ListedEvent], times: Sequence[float], own: LayerTrack, truth: LayerTrack | None = None
) -> list[ListedEvent]:
    """Each event where `own` was at its time. Without a fix `truth` may know, or there is only the last fix."""
    truth = truth or LayerTrack(own.layer, None)
    candidates = zip(events, own.positions_at(times), truth.positions_at(times), own.last_fixes_at(times), strict=True)
    result = []
    for event, position, true_position, last_fix in candidates:
        if position:
            result.append(with_place(event, position, own.layer))
        elif true_position:
            result.append(with_place(event, true_position, truth.layer, TRUE_PLACE))
        else:
            result.append(with_place(event, last_fix, own.layer, LAST_FIX))
    return result
