"""How exchanges, events and findings look in a terminal, for `show`, `lint` and the live view."""

from functools import lru_cache
from typing import Any

import orjson

from scproxy.analysis.lint.findings import Finding
from scproxy.cli.console import Styled
from scproxy.protocol.lines import is_refusal, is_success
from scproxy.recording import events
from scproxy.recording.events import Event, Exchange, Reply, WireLine
from scproxy.text import moment, shorten

_WIDTH = 240
_BARE_OK, _OK = (b'"msg":{"ok":true}}', b'"msg":{"ok": true}}'), Styled("  -> ok", "green")
Pieces = list[str | Styled]


def event_line(event: Event, origin: float | None, needs_reply: bool = True) -> Pieces:
    """Without an `origin` no injection has come yet, so there is no time to show."""
    when = "-".rjust(10) if origin is None else f"{event.t - origin:z10.3f}"
    where = Styled(when + _connection(event.conn), "dim")
    if not isinstance(event, Exchange):
        return [where, _event(event)]
    stored, reply = event.as_stored(), event.reply
    if type(message := stored.get("msg")) is dict and message and event.eol:
        pieces: Pieces = [where, _fields(message, ("cmd", "type"))]
    else:
        pieces = [where, _body(event)]
    if "sent" in stored or event.by or event.resent:
        pieces.append(Styled(f"  ({_mark(event, message, stored.get('sent'))})", "yellow"))
    if reply:
        answer = _OK if reply.stored.endswith(_BARE_OK) and not reply.by else _reply(reply)
        pieces += answer, _milliseconds(round((event.latency or 0) * 1e5))
        if event.doubtful:
            pieces.append(Styled("  (this reply may be for another command)", "yellow"))
    elif needs_reply and not event.is_blank:
        pieces.append(Styled("  -> no reply", "red"))
    return pieces


@lru_cache
def _connection(number: int) -> str:
    return f"  {f'#{number}' if number else '':<4} "


@lru_cache(maxsize=4096)
def _milliseconds(hundredths: int) -> Styled:
    return Styled(f"  {hundredths / 100:.2f} ms", "dim")


def event_json(event: Event) -> dict[str, Any]:
    record = {"line": event.line, **event.as_stored()}
    record.setdefault("conn", 0)
    if isinstance(event, Exchange):
        reply, latency = event.reply and event.reply.as_stored(), event.latency
        record["reply"] = reply and reply.get("msg", reply.get("text"))
        record["latency_ms"] = None if latency is None else round(latency * 1000, 3)
    return record


def finding_lines(finding: Finding, place: str) -> list[Pieces]:
    repeats = f" ({finding.count:,} times)" if finding.count > 1 else ""
    severity = Styled(finding.severity, "red" if finding.severity == "error" else "yellow")
    heading: Pieces = [f"{place}{finding.line}: ", severity, " ", Styled(finding.rule, "bold")]
    return [[*heading, f": {finding.message}{repeats}"], [Styled(f"    {finding.remedy}", "dim")]]


def _body(line: WireLine) -> str:
    text = line.body[: 4 * _WIDTH].decode(errors="backslashreplace").strip() or "(blank line)"
    return shorten(text, _WIDTH) + ("" if line.eol else " (no newline)")


def _fields(message: dict[str, Any], bare_keys: tuple[str, ...] = ()) -> str:
    """Numbers have 7 decimals at most, and those in a list 5."""
    words = []
    for key, value in message.items():
        if (kind := type(value)) is str and key in bare_keys:
            words.append(value)
            continue
        if kind is float:
            value = round(value, 7)
        elif kind is list:  # Rounding to a whole number is much quicker than to decimals.
            value = [round(each * 1e5) / 1e5 if type(each) is float and abs(each) < 1e9 else each for each in value]
        words.append(f"{key}={orjson.dumps(value).decode()}")
    return shorten(" ".join(words), _WIDTH)


def _mark(exchange: Exchange, original: Any, sent: Any) -> str:
    if exchange.by or exchange.resent:
        return "added by a fault" if exchange.by else "sent again"
    if type(sent) is dict and type(original) is dict:
        changed = {key: value for key, value in sent.items() if key not in original or original[key] != value}
        return f"sent {_fields(changed)}"
    return "dropped" if sent is None else "changed"


def _reply(line: Reply) -> Styled:
    reply = line.message
    origin = " (from the proxy)" * bool(line.by) + " (damaged by a fault)" * bool(line.damaged)
    if is_success(reply):
        del reply["ok"]
        return Styled(f"  -> ok {_fields(reply)}".rstrip() + origin, "green")
    if is_refusal(reply):
        return Styled(f"  -> refused: {shorten(str(reply.get('error')), _WIDTH)}{origin}", "red")
    return Styled(f"  -> malformed: {_body(line)}", "red")


def _event(event: Event) -> Styled:
    match event:
        case Reply():
            return Styled(f"reply to nothing: {_body(event)}", "red")
        case events.Noted():
            return Styled(f"note: {shorten(str(event.text), 4 * _WIDTH)}", "magenta")
        case events.Switched():
            return Styled(f"fault {event.name}: {event.state}", "yellow")
        case events.Seeked():
            return Styled(f"playing {event.name} from {moment(event.to)}, pass {event.pass_number}", "magenta")
        case events.Skipped():
            return Styled(f"{event.channel or 'command'} skipped: {event.cause}", "yellow")
        case events.Ended() if event.error:
            return Styled(f"end: {event.error}", "red")
        case events.Unfinished():
            return Styled(f"waiting for a newline after: {shorten(event.text, _WIDTH)}", "red")
        case events.Blocked():
            return Styled("the client is not reading its replies", "red")
        case events.Closed() if event.error:
            return Styled(f"closed: {event.error}", "red")
        case events.Closed() if event.by:
            return Styled(f"closed by the {event.by}", "dim")
    return Styled(str(event.__struct_config__.tag), "dim")
