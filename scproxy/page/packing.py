"""Packs the content for the browser: all of it, or only what changed. web/packets.js reads it.

A packet is the length of its outline in four bytes, the outline as deflated JSON, and the deflated columns. The outline
has the shape of the content. In place of a list or a column it says how much of the old one to keep, and what follows.
"""

import zlib
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from scproxy.page.content import Content
from scproxy.timeline.samples import Floats, same

_SAME = {"same": True}
_LENGTH_BYTES = 4
# A centimetre, in degrees.
_MOST_DECIMALS = 7
# A script counts exactly up to 2**53, and a code is up to four times a value.
_LARGEST_WHOLE = 2.0**50
# So few values rule out most scales, and spare a look at the rest.
_VALUES_TRIED_FIRST = 500


def pack(content: Content, before: Content | None = None) -> bytes:
    """What a page that has `before` needs. It is empty if that is nothing."""
    columns = bytearray()
    change = _change(before, content, columns)
    if change is _SAME:
        return b""
    outline = zlib.compress(msgspec.json.encode(change), level=1)
    # The columns have runs but no repeated phrases, and not looking for any is several times quicker.
    deflater = zlib.compressobj(level=1, strategy=zlib.Z_RLE)
    deflated_columns = deflater.compress(columns) + deflater.flush()
    return len(outline).to_bytes(_LENGTH_BYTES, "little") + outline + deflated_columns


def _change(old: Any, new: Any, columns: bytearray) -> Any:
    """The outline of any part of the content. The bytes of its columns are added to `columns`."""
    if new is None:
        return None
    if new is old:
        return _SAME
    if isinstance(new, np.ndarray):
        return _column_change(old, new, columns)
    if isinstance(new, list):
        return _list_change(old, new)
    if isinstance(new, tuple | dict | msgspec.Struct):
        return _change_of_parts(old, new, columns)
    return _SAME if new == old else new


def _change_of_parts(old: Any, new: Any, columns: bytearray) -> Any:
    old_parts = _parts(old)
    new_parts = _parts(new)
    changes = {key: _change(old_parts.get(key), part, columns) for key, part in new_parts.items()}

    def is_unchanged(key: Any) -> bool:
        return changes[key] is _SAME or (changes[key] is None and old_parts[key] is None)

    has_same_keys = old is not None and old_parts.keys() == new_parts.keys()
    if has_same_keys and all(is_unchanged(key) for key in changes):
        return _SAME
    return list(changes.values()) if isinstance(new, tuple) else changes


def _parts(whole: Any) -> dict[Any, Any]:
    if isinstance(whole, tuple):
        return dict(enumerate(whole))
    if isinstance(whole, msgspec.Struct):
        return msgspec.structs.asdict(whole)
    return whole or {}


def _list_change(old: list[Any] | None, new: list[Any]) -> dict[str, Any]:
    if old == new:
        return _SAME
    keep = 0
    for old_item, new_item in zip(old or [], new, strict=False):
        if old_item != new_item:
            break
        keep += 1
    return {"keep": keep, "items": new[keep:]}


def _column_change(old: NDArray[Any] | None, new: NDArray[Any], columns: bytearray) -> dict[str, Any]:
    keep = 0
    if old is not None:
        shared = min(len(old), len(new))
        is_same = same(old[:shared], new[:shared])
        keep = shared if is_same.all() else int(is_same.argmin())
        if keep == len(old) == len(new):
            return _SAME
    values = np.ascontiguousarray(new[keep:], float)
    scale, codes = _encode(values)
    bits = int(codes.max(initial=1)).bit_length()
    planes = (bits + 7) // 8
    offset = len(columns)
    # All the lowest bytes come first, then all the next, so that the quiet upper ones form long runs.
    bytes_of_each_code = codes.view(np.uint8).reshape(-1, 8)
    columns += bytes_of_each_code[:, :planes].T.tobytes()
    return {"keep": keep, "rows": len(values), "scale": scale, "offset": offset, "planes": planes}


def _encode(values: Floats) -> tuple[float, NDArray[np.int64]]:
    """Each value as its step from the one before, in whole units: 1, 2, 3, 4 for 0, -1, 1, -2, and 0 for absent."""
    is_present = ~np.isnan(values)
    present = values if is_present.all() else values[is_present]
    scale = _scale(present)
    steps = np.diff(np.rint(present * scale).astype("<i8"), prepend=0)
    without_sign = (steps << 1) ^ (steps >> 63)
    codes = np.zeros(len(values), "<i8")
    codes[is_present] = without_sign + 1
    return scale, codes


def _scale(values: Floats) -> float:
    """The least power of ten that makes the values whole, within the limits."""
    largest = float(np.abs(values).max(initial=0))
    some = values[:: len(values) // _VALUES_TRIED_FIRST + 1]
    for decimals in range(_MOST_DECIMALS + 1):
        scale = 10.0**decimals
        is_last_possible = largest * scale * 10 > _LARGEST_WHOLE
        if is_last_possible or (_are_whole(some, scale) and _are_whole(values, scale)):
            break
    return scale


def _are_whole(values: Floats, scale: float) -> bool:
    return np.array_equal(np.rint(values * scale) / scale, values)
