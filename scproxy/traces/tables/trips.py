"""Finds a column that tells trips or devices apart. Trips may follow each other, but must not overlap in time."""

import re
from collections.abc import Iterable

import numpy as np

from scproxy.errors import InputError
from scproxy.shell_words import quoted
from scproxy.timeline.samples import Bools, Floats, Indices, leg_distances
from scproxy.traces.phrases import listed
from scproxy.traces.tables.headers import ColumnHeader
from scproxy.traces.tables.table import Table
from scproxy.traces.tables.vocabulary import fold

_OWNER = re.compile(
    r"(device|vehicle|tracker|trip|journey|traj|trajectory|user|driver|session|imei|mmsi|asset|individual)s?"
    r"(id|identifier|name|no|nr|number|tag|uuid|index)?"
    r"|(track|tag|unit|route|run|ride|car|bus)(id|name|no|nr|number)"
)
# Rows that differ only in how they were measured are one device's, however far apart they lie.
_METHOD = re.compile("provider|source|network|cell|accuracy|quality|mode|type|status|sat")
_LABEL_WORDS = {"id", "uuid", "name", "phone", "unit", "tag", "subject", "serial"}
_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*(e[-+]?\d+)?", re.IGNORECASE)
# Rows zigzag between trips if their track is this many times as long in time order as it is trip by trip.
_ZIGZAG = 3


def names_an_owner(header: str) -> bool:
    """Whether a key says whose the rows are."""
    return fold(header) in ("id", "name") or bool(_OWNER.fullmatch(fold(header)))


def is_owner(header: ColumnHeader) -> bool:
    own_key = fold(header.text.rpartition(".")[2])
    return bool(_OWNER.fullmatch(header.name) or _OWNER.fullmatch(own_key))


def trips_are_out_of_order(table: Table, spare: Iterable[int], t: Floats, places: Floats | None) -> bool:
    """Looks in the `spare` columns, which no field took. Trips that overlap are refused.

    The less that a column's header says, the more its rows must show: an overlap, or taking turns, or a zigzag.
    """
    usable = ~np.isnan(t)
    if places is not None:
        usable &= ~np.isnan(places).any(axis=1)
    out_of_order = False
    for position in spare:
        header = table.meanings.each[position]
        names_owner = is_owner(header)
        is_label = not _LABEL_WORDS.isdisjoint(header.words[-1:])
        could_be_owner = not _METHOD.search(header.name) and (is_label or places is not None)
        if not (names_owner or could_be_owner) or any(map(_FRACTION.fullmatch, table.sample(position))):
            continue

        groups = _RowGroups(table.cells(position), t, usable)
        if not groups.are_several or (groups.are_tiny and not names_owner):
            continue
        if not groups.overlap():
            if names_owner and groups.are_out_of_order():
                out_of_order = True
        elif names_owner or (is_label and groups.take_turns()) or (places is not None and groups.zigzag(places)):
            raise _overlap_error(table, position, groups.labels)
    return out_of_order


class _RowGroups:
    """The usable rows of a table, grouped by their cell in one column. An empty cell is in no group."""

    def __init__(self, cells: list[str], t: Floats, usable: Bools) -> None:
        self.labels = [cell for cell in dict.fromkeys(cells) if cell.strip()]
        numbers = {label: number for number, label in enumerate(self.labels)}
        self._group = np.array([numbers.get(cell, -1) for cell in cells], np.intp)
        self._rows = np.flatnonzero(usable & (self._group >= 0))
        self._t = t
        self.are_several = len(self.labels) > 1 and len(self._rows) > 0
        self.are_tiny = len(self.labels) > len(self._rows) / 2

    def overlap(self) -> bool:
        return bool((np.diff(self._t[self._group_by_group()]) < 0).any())

    def are_out_of_order(self) -> bool:
        return bool((np.diff(self._start_of_own_group()) < 0).any())

    def take_turns(self) -> bool:
        changes = np.diff(self._group[self._in_time_order()]) != 0
        return bool(changes.mean() > 0.5)

    def zigzag(self, places: Floats) -> bool:
        rows = self._group_by_group()
        within_group = np.diff(self._group[rows]) == 0
        first_rows = rows[np.append(True, ~within_group)]
        apart = leg_distances(places[rows])[within_group].sum() + leg_distances(places[first_rows]).sum()
        merged = leg_distances(places[self._in_time_order()]).sum()
        return bool(merged > _ZIGZAG * apart)

    def _start_of_own_group(self) -> Floats:
        starts = np.full(len(self.labels), np.inf)
        np.minimum.at(starts, self._group[self._rows], self._t[self._rows])
        return starts[self._group[self._rows]]

    def _group_by_group(self) -> Indices:
        """Each group's rows in time order, and the groups by their starts."""
        order = np.lexsort((self._t[self._rows], self._group[self._rows], self._start_of_own_group()))
        return self._rows[order]

    def _in_time_order(self) -> Indices:
        return self._rows[np.argsort(self._t[self._rows], kind="stable")]


def _overlap_error(table: Table, position: int, labels: list[str]) -> InputError:
    choice = quoted(f"{table.key(position)}={labels[0]}")
    return InputError(
        f"{table.label(position)} tells apart trips or devices that overlap in time ({listed(labels, most=10)}); "
        f"pick one, as in --where {choice}"
    )
