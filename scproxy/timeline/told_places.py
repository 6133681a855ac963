"""A note or a description may spell out where its source really was. An output that hides that takes it out."""

import re
from collections.abc import Container

import numpy as np

from scproxy.timeline.samples import LAT, LNG, Series

_FORMS = (
    r"-?\d{1,3}\.\d{2,}(?: ?[,;] ?| )-?\d{1,3}\.\d{2,}",  # 48.13, 11.57
    r"-?[1-9]\d{0,2}(?:\.\d{3,}|,\d{4,})",  # 48.137 or 48,1374
    r"\d{1,3} ?° ?\d+(?:[.,]\d+)? ?['\u2032\u2019](?: ?\d+(?:[.,]\d+)? ?[\"\u2033\u201d])?",  # 48°08'14.6"
)
_MAY_BE_A_COORDINATE = re.compile(rf"(?<![\d.:])(?:{'|'.join(_FORMS)})(?!\d| ?(?:m?s|k?m)\b)")


def whole_degrees(track: Series) -> frozenset[int]:
    """Of every latitude and longitude on a track, without their signs."""
    coordinates = track.values[~track.lost, LAT : LNG + 1]
    return frozenset(np.unique(np.abs(coordinates).astype(int)).tolist())


def without_coordinates(text: str, degrees: Container[int] = range(181)) -> str:
    """Where the `whole_degrees` of the true track are known, a price or a time with other ones stays."""

    def hidden(match: re.Match[str]) -> str:
        whole = int(re.findall(r"\d+", match[0])[0])
        return "…" if whole in degrees else match[0]

    return _MAY_BE_A_COORDINATE.sub(hidden, text)
