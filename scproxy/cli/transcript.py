"""The words for exchanges, events and findings, in `show`, `lint` and the live view.

An exchange is told from the client's side: what it sent, the reply that it got, and how long it waited. What a fault
did on the way stands in brackets. `window_fitting` lays the same words out for a terminal.
"""

from functools import lru_cache
from typing import Any

import orjson

from scproxy.analysis.lint.findings import Finding
from scproxy.cli.console import Styled
from scproxy.protocol.lines import UNREADABLE, is_refusal, is_success, parse
from scproxy.recording import events
from scproxy.recording.app_log import ERROR_LEVELS
from scproxy.recording.events import Event, Exchange, Reply, WireLine
from scproxy.text import moment, shorten

Pieces = list[str | Styled]

# The most that is shown of a command, and of a note.
_LONGEST_TEXT = 240
_LONGEST_NOTE = 4 * _LONGEST_TEXT
_TIME_WIDTH = 10
_MAX_BYTES_PER_CHARACTER = 4
# A centimetre, in degrees.
_DECIMALS = 7
# A sensor's values get five decimals. Rounding to a whole number is much quicker than to decimals.
_VALUE_SCALE = 1e5
_LARGEST_ROUNDED = 1e9
# These keys' values name the command, so they stand without their keys.
_NAMING_KEYS = ("cmd", "type")

_PLAIN_OK_ENDINGS = (b'"msg":{"ok":true}}', b'"msg":{"ok": true}}')
_OK = Styled("  -> ok", "green")


def event_line(event: Event, origin: float | None, *, needs_reply: bool = True) -> Pieces:
    """Without an `origin` no injection has come yet, so there is no time to show."""
    if not isinstance(event, Exchange):
        return [time_and_connection(event.t, event.conn, origin), _event_text(event)]

    stored = event.as_stored()
    pieces: Pieces = [time_and_connection(event.asked_t, event.conn, origin), command_text(event, stored)]
    if "sent" in stored or event.by or event.resent or event.delayed:
        pieces.append(Styled(f"  ({what_faults_did(event, stored)})", "yellow"))
    pieces += outcome(event, needs_reply=needs_reply)
    return pieces


def time_and_connection(t: float, connection: int, origin: float | None) -> Styled:
    when = "-".rjust(_TIME_WIDTH) if origin is None else f"{t - origin:z{_TIME_WIDTH}.3f}"
    return Styled(when + _connection_text(connection), "dim")


def command_text(exchange: Exchange, stored: dict[str, Any]) -> str:
    message = stored.get("msg")
    if type(message) is dict and message and exchange.eol:
        return _fields_text(message, bare_keys=_NAMING_KEYS)
    return _line_text(exchange)


def what_faults_did(exchange: Exchange, stored: dict[str, Any], *, with_values: bool = True) -> str:
    parts = []
    original = stored.get("msg")
    sent = stored.get("sent")
    if exchange.restores:
        parts.append("true value again")
    elif exchange.by:
        parts.append("added by a fault")
    elif exchange.resent:
        parts.append("sent again")
    elif exchange.dropped:
        parts.append("dropped")
    elif exchange.damaged is not None:
        parts.append("damaged")
    elif with_values and type(sent) is dict and type(original) is dict:
        changed = {key: value for key, value in sent.items() if key not in original or original[key] != value}
        parts.append(f"sent {_fields_text(changed)}")
    elif "sent" in stored:
        parts.append("changed")

    if exchange.delayed and not exchange.dropped:
        sent_t = exchange.sent_t
        parts.append("held back" if sent_t is None else f"{moment(sent_t - exchange.asked_t)} late")
    return ", ".join(parts)


def outcome(exchange: Exchange, *, needs_reply: bool) -> list[Styled]:
    """The reply comes first, if there is anything to say."""
    reply = exchange.reply
    if reply is None:
        return [Styled("  -> no reply", "red")] if needs_reply and not exchange.is_blank else []
    if reply.withheld:
        return [Styled("  -> reply withheld by a fault", "red")]

    is_plain_ok = reply.stored.endswith(_PLAIN_OK_ENDINGS) and not reply.by and reply.damaged is None
    pieces = [_OK if is_plain_ok else _reply_text(reply)]
    pieces.append(_wait_text(hundredths_of_ms=round(_wait_s(exchange) * 100_000)))
    if exchange.doubtful:
        pieces.append(Styled("  (this reply may be for another command)", "yellow"))
    return pieces


def event_json(event: Event) -> dict[str, Any]:
    record = {"line": event.line, **event.as_stored()}
    record.setdefault("conn", 0)
    if not isinstance(event, Exchange):
        return record

    reply = event.reply
    if reply is None or reply.withheld:
        record["reply"] = None
        record["latency_ms"] = None
    else:
        record["reply"] = _reply_json(reply)
        record["latency_ms"] = round(_wait_s(event) * 1000, 3)
    if reply and reply.withheld:
        record["withheld"] = _reply_json(reply)
    return record


def finding_lines(finding: Finding, *, place: str) -> list[Pieces]:
    """`place` stands before the number of the finding's line."""
    colour = "red" if finding.severity == "error" else "yellow"
    repeats = f" ({finding.count:,} times)" if finding.count > 1 else ""
    heading: Pieces = [
        f"{place}{finding.line}: ",
        Styled(finding.severity, colour),
        " ",
        Styled(finding.rule, "bold"),
        f": {finding.message}{repeats}",
    ]
    return [heading, [Styled(f"    {finding.remedy}", "dim")]]


def _wait_s(exchange: Exchange) -> float:
    """The client's. No client waited for a command that a fault added, so there it is the agent's."""
    wait = exchange.client_wait
    return (exchange.latency or 0) if wait is None else wait


@lru_cache
def _connection_text(number: int) -> str:
    name = f"#{number}" if number else ""
    return f"  {name:<4} "


@lru_cache(maxsize=4096)
def _wait_text(*, hundredths_of_ms: int) -> Styled:
    return Styled(f"  {hundredths_of_ms / 100:.2f} ms", "dim")


def _line_text(line: WireLine) -> str:
    text = _bytes_text(line.body)
    return text if line.eol else f"{text} (no newline)"


def _bytes_text(body: bytes) -> str:
    start = body[: _MAX_BYTES_PER_CHARACTER * _LONGEST_TEXT]
    text = start.decode(errors="backslashreplace").strip()
    return shorten(text, _LONGEST_TEXT) or "(blank line)"


def _fields_text(message: dict[str, Any], *, bare_keys: tuple[str, ...] = ()) -> str:
    words = []
    for key, value in message.items():
        kind = type(value)
        if kind is str and key in bare_keys:
            words.append(value)
            continue
        if kind is float:
            value = round(value, _DECIMALS)
        elif kind is list:
            value = [
                round(each * _VALUE_SCALE) / _VALUE_SCALE
                if type(each) is float and abs(each) < _LARGEST_ROUNDED
                else each
                for each in value
            ]
        words.append(f"{key}={orjson.dumps(value).decode()}")
    return shorten(" ".join(words), _LONGEST_TEXT)


def _reply_json(reply: Reply) -> Any:
    if reply.damaged is None:
        stored = reply.as_stored()
        return stored.get("msg", stored.get("text"))
    message = parse(reply.damaged)
    return reply.damaged.decode(errors="replace") if message is UNREADABLE else message


def _reply_text(reply: Reply) -> Styled:
    body = reply.as_received or reply.body
    message = parse(body)
    remark = " (from the proxy)" if reply.by else ""
    if reply.damaged is not None:
        remark += " (damaged by a fault)"

    if is_success(message):
        del message["ok"]
        return Styled(f"  -> ok {_fields_text(message)}".rstrip() + remark, "green")
    if is_refusal(message):
        reason = shorten(str(message.get("error")), _LONGEST_TEXT)
        return Styled(f"  -> refused: {reason}{remark}", "red")
    text = _line_text(reply) if reply.damaged is None else _bytes_text(body)
    return Styled(f"  -> malformed: {text}{remark}", "red")


def _event_text(event: Event) -> Styled:
    match event:
        case Reply():
            return Styled(f"reply to nothing: {_line_text(event)}", "red")
        case events.Noted():
            return Styled(f"note: {shorten(str(event.text), _LONGEST_NOTE)}", "magenta")
        case events.Logged():
            colour = "red" if event.level in ERROR_LEVELS else "cyan"
            origin = f"  ({event.origin})" if event.origin else ""
            return Styled(f"app {event.level}: {event.text}{origin}", colour)
        case events.Switched():
            return Styled(f"fault {event.name}: {event.state}", "yellow")
        case events.FaultsChanged():
            return Styled(f"faults changed: {shorten(event.action, _LONGEST_TEXT)}", "yellow")
        case events.Seeked():
            return Styled(f"playing {event.name} from {moment(event.to)}, pass {event.pass_number}", "magenta")
        case events.Skipped():
            return Styled(f"{event.channel or 'command'} skipped: {event.cause}", "yellow")
        case events.Outage(state="back"):
            return Styled(f"the target is back after {moment(event.seconds)}", "green")
        case events.Outage():
            cause = f": {event.error}" if event.error else ""
            return Styled(f"the target is {event.state}{cause}", "red")
        case events.Ended() if event.error:
            return Styled(f"end: {event.error}", "red")
        case events.Unfinished():
            return Styled(f"waiting for a newline after: {shorten(event.text, _LONGEST_TEXT)}", "red")
        case events.Blocked():
            return Styled("the client is not reading its replies", "red")
        case events.Closed() if event.error:
            return Styled(f"closed: {event.error}", "red")
        case events.Closed() if event.by:
            return Styled(f"closed by the {event.by}", "dim")
    return Styled(str(event.__struct_config__.tag), "dim")
