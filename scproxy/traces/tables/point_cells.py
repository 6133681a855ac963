"""Cells that hold a whole position: `48.1, 11.5`, or a point as a spatial database exports it."""

import re
import struct

# As text, it has its longitude first, and may have a Z (the altitude) and an M (a measure of the owner's own).
_TEXT_POINT = re.compile(
    r"\s*(?:SRID=\d+;)?(?:MULTI)?POINT\s*(?P<axes>Z?M?)\s*\({1,2}(?P<numbers>[^(),]*)\){1,2}\s*", re.IGNORECASE
)
# Or it is GeoJSON, with the same order.
_GEOJSON_POINT = re.compile(r'\s*\{(?=.*"Point").*"coordinates"\s*:\s*\[(?P<numbers>[^][]*)\].*')
# Or it is hexadecimal, as in PostGIS: the byte order, the kind of geometry, perhaps an SRID, and the numbers.
_BINARY_POINT = re.compile(r"\s*(?:[\\0]x)?(?P<hex>01010000[0-9a-f]{34,})\s*", re.IGNORECASE)
_BARE_NUMBERS = re.compile(r"[\s(\[]*-?\d+\.\d+\s*,\s*-?\d+\.\d+[\s)\]]*")
_TEXT_LINE = re.compile(r"LINESTRING ?Z?M? ?\(", re.IGNORECASE)
_HAS_Z = 0x80000000
_HAS_SRID = 0x20000000


def is_point(cell: str) -> bool:
    return bool(_TEXT_POINT.fullmatch(cell) or _GEOJSON_POINT.fullmatch(cell) or _BINARY_POINT.fullmatch(cell))


def is_position(cell: str) -> bool:
    return is_point(cell) or bool(_BARE_NUMBERS.fullmatch(cell))


def has_text_lines(text: str) -> bool:
    """Whether it holds a whole line in one cell, as in LINESTRING (11.5 48.1, 11.6 48.2)."""
    return bool(_TEXT_LINE.search(text))


def split_position(cell: str) -> tuple[str, str, str] | None:
    """Its latitude, longitude and altitude. What it lacks is empty. None if it is unclear which comma parts them."""
    if point := _TEXT_POINT.fullmatch(cell):
        lat, lng, third = _latitude_first(point["numbers"].split())
        return lat, lng, "" if point["axes"].upper() == "M" else third
    if point := _GEOJSON_POINT.fullmatch(cell):
        return _latitude_first(point["numbers"].split(","))
    if point := _BINARY_POINT.fullmatch(cell):
        return _split_binary(point["hex"])
    lat, _, lng = cell.strip("geo:()[] ").partition(",")
    return None if "," in lng.rstrip(",") else (lat, lng, "")


def _latitude_first(numbers: list[str]) -> tuple[str, str, str]:
    lng, lat, third = [*numbers, "", "", ""][:3]
    return lat, lng, third


def _split_binary(digits: str) -> tuple[str, str, str]:
    try:
        data = bytes.fromhex(digits)
        _, kind = struct.unpack_from("<BI", data)
        header = "<BII" if kind & _HAS_SRID else "<BI"
        axes = "<ddd" if kind & _HAS_Z else "<dd"
        lng, lat, *altitude = map(str, struct.unpack_from(axes, data, offset=struct.calcsize(header)))
    except (ValueError, struct.error):
        return digits, digits, ""  # They are then counted as unreadable.
    return lat, lng, "".join(altitude)
