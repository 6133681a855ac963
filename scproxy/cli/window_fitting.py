"""Lays a transcript out for a terminal. A good exchange is one line, and a faulty one is shown in full."""

from typing import Any

from scproxy.cli import transcript
from scproxy.cli.console import Line, Styled
from scproxy.cli.transcript import Pieces
from scproxy.cli.wrapping import width_of, wrapped
from scproxy.protocol.fields import LOCATION
from scproxy.recording.events import Event, Exchange
from scproxy.text import printable

# As far as the time and the connection reach, so that further lines stand under the command.
TRANSCRIPT_INDENT = 17
_CUT = " ..."
# Each of a fix's optional fields, in few characters.
_BRIEF_FIELDS = {"accuracy_m": "±{:.3g}m", "speed_mps": "{:.3g}m/s", "bearing_deg": "{:.0f}°"}


def event_lines(event: Event, origin: float | None, *, columns: int | None, needs_reply: bool = True) -> list[Line]:
    line = transcript.event_line(event, origin, needs_reply=needs_reply)
    if columns is None or width_of(line) <= columns:
        return [line]
    if isinstance(event, Exchange) and _is_good(event, needs_reply=needs_reply):
        return [_one_line(event, origin, columns=columns, needs_reply=needs_reply)]
    return wrapped(line, columns=columns, indent=TRANSCRIPT_INDENT)


def _is_good(exchange: Exchange, *, needs_reply: bool) -> bool:
    reply = exchange.reply
    if exchange.unknown_keys or exchange.doubtful or not exchange.eol:
        return False
    if reply is None:
        return not needs_reply
    return not exchange.failed and reply.damaged is None


def _one_line(exchange: Exchange, origin: float | None, *, columns: int, needs_reply: bool) -> Pieces:
    """What gives way is the names of the values, then the reply's details, the last values, and the reply time."""
    stored = exchange.as_stored()
    start = transcript.time_and_connection(exchange.asked_t, exchange.conn, origin)
    command = _brief_values(exchange.message) if exchange.asked.channel else transcript.command_text(exchange, stored)
    faults = transcript.what_faults_did(exchange, stored, with_values=False)
    marks = [Styled(f"  ({faults})", "yellow")] if faults else []

    outcome = transcript.outcome(exchange, needs_reply=needs_reply)
    if exchange.reply and not exchange.reply.withheld:
        reply, *wait = outcome
        room = columns - width_of([start, command, *marks, *wait])
        outcome = [Styled(_cut(reply.text, room, least="  -> ok"), reply.colour), *wait]

    words = command.split(" ")
    with_first_value = " ".join(words[:2])
    if width_of([start, with_first_value, *marks, *outcome]) > columns:
        outcome = outcome[:1]

    room = columns - width_of([start, *marks, *outcome])
    least = with_first_value if width_of([with_first_value]) <= room else words[0][: max(room, 1)]
    return [start, _cut(command, room, least=least), *marks, *outcome]


def _brief_values(message: dict[str, Any]) -> str:
    if message["cmd"] != LOCATION:
        return " ".join([message["type"], *(f"{value:.5g}" for value in message["values"])])
    if message["lat"] is None or message["lng"] is None:
        return "location: no signal"
    words = [LOCATION, f"{message['lat']:.6f},{message['lng']:.6f}"]
    words += [form.format(message[key]) for key, form in _BRIEF_FIELDS.items() if message.get(key) is not None]
    return " ".join(words)


def _cut(text: str, room: int, *, least: str) -> str:
    """Whole words only, since half a number would mislead."""
    text = printable(text)
    if len(text) <= room:
        return text
    kept = text[: max(room - len(_CUT) + 1, 0)].rpartition(" ")[0]
    return kept + _CUT if len(kept) >= len(least) else least
