"""What `info` found, in words, for the terminal and the page."""

from collections.abc import Iterator
from typing import Any

from scproxy.protocol.fields import LOCATION
from scproxy.text import clock, count, fault_counts, length, moment, percentiles, without_trailing_zeros

# A label and its text.
_SummaryRow = tuple[str, str]


def summary_rows(summary: dict[str, Any]) -> list[_SummaryRow]:
    rows = [("kind", _kind_text(summary))]
    for key in ("name", "started"):
        if summary.get(key):
            rows.append((key, str(summary[key])))

    duration = summary["duration_s"]
    rows.append(("duration", f"{moment(duration)} ({clock(duration)})"))
    for name, channel in summary["channels"].items():
        rows.append((name, _channel_text(name, channel, is_scenario=summary["kind"] == "scenario")))
    rows += _track_rows(summary)
    rows += _pause_rows(summary)
    rows += _traffic_rows(summary)
    return rows


def _kind_text(summary: dict[str, Any]) -> str:
    text: str = "field trace" if summary["kind"] == "trace" else summary["kind"]
    if summary["format"] != summary["kind"]:
        text += f" ({summary['format']})"
    if summary.get("derived_from"):
        text += f", made from {summary['derived_from']}"
    return text


def _channel_text(name: str, channel: dict[str, Any], *, is_scenario: bool) -> str:
    rate = f" at {channel['rate_hz']:g} Hz" if channel["rate_hz"] else ""
    if channel.get("derived"):
        return f"derived from the track, sent{rate}"
    if is_scenario:
        return f"{count(channel['samples'], 'keyframe')}, sent{rate}"

    if name == LOCATION:
        samples = count(channel["samples"], "fix", plural="fixes")
    else:
        samples = count(channel["samples"], "reading")
    return f"{samples}{rate}, from {moment(channel['first_s'])} to {moment(channel['last_s'])}"


def _track_rows(summary: dict[str, Any]) -> Iterator[_SummaryRow]:
    if summary["first"]:
        yield "fields", ", ".join(summary["fields"])
        for end in ("first", "last"):
            lat, lng = summary[end]
            yield f"{end} fix", f"{lat:.6f}, {lng:.6f}"
        yield "distance", length(summary["distance_m"])

    if summary["losses"]:
        yield "signal losses", f"{summary['losses']:,}, {moment(summary['lost_s'])} in all"
    elif LOCATION in summary["channels"]:
        yield "signal losses", "none"


def _pause_rows(summary: dict[str, Any]) -> Iterator[_SummaryRow]:
    if summary["stops"]:
        yield "stops", f"{summary['stops']:,}, {moment(summary['stopped_s'])} in all"
    for kind in ("stops", "losses", "silences"):
        for number, pause in enumerate(summary[f"longest_{kind}"]):
            yield "" if number else f"longest {kind}", _pause_text(pause)


def _pause_text(pause: dict[str, Any]) -> str:
    """Its times are written as --cut takes them."""
    start, end = (without_trailing_zeros(f"{pause[key]:.3f}") for key in ("start_s", "end_s"))
    text = f"{moment(pause['duration_s'])} at {start}..{end} ({clock(pause['start_s'])} to {clock(pause['end_s'])})"
    return f"{text}, {pause['channel']}" if "channel" in pause else text


def _traffic_rows(summary: dict[str, Any]) -> Iterator[_SummaryRow]:
    for key in ("connections", "commands", "accepted", "refused", "unanswered", "skipped", "notes"):
        if not summary.get(key):
            continue
        by_faults = summary["refused_by_faults"] if key == "refused" else 0
        yield key, f"{summary[key]:,}" + (f", {by_faults:,} by the run's own faults" if by_faults else "")
    if summary.get("faults"):
        yield "faults", f"{fault_counts(summary['faults'])}; seed {summary['seed']}"
    if summary.get("reply_time_ms"):
        yield "reply time", percentiles(summary["reply_time_ms"])
