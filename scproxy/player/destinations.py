"""Where `seek` and `play_until` lead: the point in a run that a time or a note means. No I/O."""

from collections import defaultdict

from scproxy.errors import InputError
from scproxy.player.cursor import RunPoint
from scproxy.sources.program import Program
from scproxy.text import moment, unknown_choice
from scproxy.timeline.samples import Note, in_time_order
from scproxy.units import parse_time, time_or_note

_MOST_NOTES_LISTED = 50


class Destinations:
    def __init__(self, programs: list[Program]) -> None:
        self._programs = programs
        # Those that were written during the run, by their sources.
        self._written: defaultdict[int, list[Note]] = defaultdict(list)
        # Where the run was last sent to stand. A note there is no longer the next one.
        self._visited: RunPoint | None = None

    def add_note(self, text: str, here: RunPoint) -> None:
        self._written[here.source].append(Note(self._source_time(here), text))

    def note_texts(self, *, from_source: int) -> list[str]:
        sources = range(from_source, len(self._programs))
        return list(dict.fromkeys(note.text for source in sources for note in self._notes(source)))

    def for_seek(self, text: str, here: RunPoint) -> float:
        """A position in the present pass. Of several notes with one text it takes the next, or else the first."""
        program = self._programs[here.source]
        relative = _relative_seconds(text)
        wanted = time_or_note(text)
        if isinstance(wanted, str) and relative is None:
            self._visited = self._note_for_seek(wanted, here)
            return self._visited.position
        self._visited = None
        if relative is None:
            return program.position_of(float(wanted), here.position)
        t = min(max(self._source_time(here) + relative, program.start), program.end)
        return program.position_of(t, here.position)

    def for_play_until(self, text: str, here: RunPoint) -> RunPoint:
        """The next point of a time or a note, also in a later pass. A note may be in a later source."""
        wanted = time_or_note(text)
        if isinstance(wanted, str):
            self._visited = self._next_note(wanted, here)
        else:
            self._visited = self._next_time(wanted, here)
        return self._visited

    def _note_for_seek(self, text: str, here: RunPoint) -> RunPoint:
        points = self._points(self._times_of(text, here.source), here, passes_on=0)
        if not points:
            raise unknown_note(text, [note.text for note in self._notes(here.source)])
        return next((point for point in points if self._is_ahead(point, here)), points[0])

    def _next_note(self, text: str, here: RunPoint) -> RunPoint:
        times = self._times_of(text, here.source)
        points = self._points(times, here, passes_on=0) + self._points(times, here, passes_on=1)
        for source in range(here.source + 1, len(self._programs)):
            points += [RunPoint(source, t) for t in self._times_of(text, source)]
        if not points:
            raise unknown_note(text, self.note_texts(from_source=here.source))
        ahead = [point for point in points if self._is_ahead(point, here)]
        if ahead:
            return ahead[0]
        if here in points:
            return here
        raise self._passed(times[-1], here)

    def _next_time(self, t: float, here: RunPoint) -> RunPoint:
        points = self._points([t], here, passes_on=0) + self._points([t], here, passes_on=1)
        for point in points:
            if point >= here:
                return point
        raise self._passed(t, here)

    def _points(self, times: list[float], here: RunPoint, *, passes_on: int) -> list[RunPoint]:
        """Of times in the present source: in this pass, or in a later one if there is any."""
        program = self._programs[here.source]
        if program.pass_at(here.position) + passes_on >= program.passes:
            return []
        return [RunPoint(here.source, program.position_of(t, here.position, passes_on=passes_on)) for t in times]

    def _is_ahead(self, point: RunPoint, here: RunPoint) -> bool:
        return point > here or (point == here and point != self._visited)

    def _notes(self, source: int) -> list[Note]:
        return in_time_order([*self._programs[source].notes, *self._written[source]])

    def _times_of(self, text: str, source: int) -> list[float]:
        return [note.t for note in self._notes(source) if is_named(note.text, text)]

    def _source_time(self, point: RunPoint) -> float:
        return self._programs[point.source].source_time(point.position)

    def _passed(self, t: float, here: RunPoint) -> InputError:
        now = self._source_time(here)
        return InputError(f"the run is at {moment(now)}, which is past {moment(t)}; seek goes back")


def unknown_note(text: str, known: list[str]) -> InputError:
    if text[:1].isdigit():  # More likely a time with a slip in it.
        parse_time(text)
    return InputError(unknown_choice("note", text, list(dict.fromkeys(known))[:_MOST_NOTES_LISTED]))


def is_named(note_text: str, wanted: str) -> bool:
    """A scenario joins the notes of one moment with semicolons."""
    whole = note_text.casefold()
    return wanted.casefold() in (whole, *whole.split("; "))


def _relative_seconds(text: str) -> float | None:
    """The seconds of `+30` or `-30`."""
    seconds = time_or_note(text[1:])
    if text[0] not in "+-" or isinstance(seconds, str):
        return None
    return -seconds if text[0] == "-" else seconds
