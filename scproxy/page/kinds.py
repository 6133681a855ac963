"""The kinds of event that the page lists. A new kind of line in a recording needs only a row here."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from scproxy.page.wording import as_paragraph, as_text, joined
from scproxy.recording import events
from scproxy.recording.app_log import ERROR_LEVELS

# Each has a colour in web/theme.css, and an icon in web/icons.js.
Look = Literal["note", "loss", "fault", "error", "warning", "difference", "seek", "log"]


class LineAsEvent(NamedTuple):
    """How a line of a recording is listed. Each function takes the line's typed event."""

    type: type[events.Event]
    title: Callable[[Any], str]
    aside: Callable[[Any], str] = lambda _: ""
    # Of several kinds for one type of line, the first that fits counts.
    fits: Callable[[Any], bool] = lambda _: True
    # It is what an app made of the fix before it. Its text could hold a place that --move-to was to hide.
    is_from_app: bool = False


class EventKind(NamedTuple):
    # Its name in the list's filter, and in lower case that of its lane.
    plural: str
    look: Look
    # None for the kinds that `listing` works out from more than one line.
    line: LineAsEvent | None = None


_NOTE = LineAsEvent(events.Noted, title=lambda note: as_paragraph(note.text))
_CHANGE = LineAsEvent(events.FaultsChanged, title=lambda change: f"Faults changed: {as_text(change.action)}")
_LOG = LineAsEvent(
    events.Logged,
    title=lambda entry: as_paragraph(entry.text),
    aside=lambda entry: as_text(joined(f"app {entry.level}", entry.origin)),
    is_from_app=True,
)

KINDS = {
    "error": EventKind("Errors", "error"),
    "app-error": EventKind("App errors", "error", _LOG._replace(fits=lambda entry: entry.level in ERROR_LEVELS)),
    "warning": EventKind("Warnings", "warning"),
    "outage": EventKind("Outages", "error"),
    "return": EventKind("Returns", "seek"),
    "difference": EventKind("Worst differences", "difference"),
    "note": EventKind("Notes", "note", _NOTE),
    "loss": EventKind("Losses", "loss"),
    "fault": EventKind("Faults", "fault"),
    "change": EventKind("Changes of faults", "fault", _CHANGE),
    "seek": EventKind("Seeks and passes", "seek"),
    "app-log": EventKind("App log", "log", _LOG),
}
