"""A recording as a source: what the agent received and accepted."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import orjson

from scproxy.errors import NothingToReplayError
from scproxy.protocol.fields import KNOWN_KEYS, RESERVED
from scproxy.protocol.lines import UNREADABLE
from scproxy.protocol.stream import Command
from scproxy.protocol.validation import channel_of, find_problems
from scproxy.recording.events import COMMAND, Event, expects_reply, message_of, wire_body
from scproxy.recording.reader import SKIMMED, Recording
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.recorded import SampleCollector, recorded_series
from scproxy.timeline.samples import Note, Timeline, measure_ticks, to_microsecond

# What `RecordedRun.accepted` returns for a line that had no effect on the agent.
IGNORED: Any = object()


class RecordedRun:
    def __init__(self, recording: Recording, options: ReadOptions) -> None:
        self.recording = recording
        self.options = options
        self._refused = recording.refused
        # What the timeline leaves out, by reason; filled when the timeline is read.
        self.left_out: Counter[str] = Counter()

    def accepted(self, number: int, event: Event) -> Any:
        """The message that a command event stands for, or IGNORED if it was dropped or refused."""
        if self._refused and number in self._refused:
            return IGNORED
        if len(event) == 4 and "msg" in event:
            return event["msg"]
        if self._is_unfinished(number, event):
            return IGNORED
        if self.options.original:
            return IGNORED if "by" in event else message_of(event)
        if "sent" in event:
            return IGNORED if event["sent"] is None else event["sent"]
        return message_of(event)

    @cached_property
    def origin(self) -> float:
        """The recording's `t` at the first injection, which is time 0 of the source."""
        for number, event, _ in self.recording.entries(skim=True):
            # A dropped fix counts, so that a run and its faulted copy share one clock.
            injects = event["kind"] == COMMAND and channel_of(message_of(event))
            if injects and not (number in self._refused or self._is_unfinished(number, event)):
                return float(event["t"])
        raise self.nothing_to_replay()

    def nothing_to_replay(self) -> NothingToReplayError:
        return NothingToReplayError(
            f"{self.recording.path} has nothing to replay: the agent accepted no location or sensor command; "
            "`scproxy lint` shows what the client sent"
        )

    @cached_property
    def timeline(self) -> Timeline:
        origin, collector = self.origin, SampleCollector()
        add, accepted = collector.add, self.accepted
        notes, end = [], origin
        for number, event, _ in self.recording.entries(skim=True):
            if event is SKIMMED:
                continue
            t = event["t"]
            if t > end:
                end = t
            if event["kind"] == COMMAND:
                message = accepted(number, event)
                if channel := channel_of(message):
                    add(t, channel, message)
                    if len(message) > 3:
                        self._count_uncarried_fields(message)
                elif reason := self._reason_left_out(number, event, message):
                    self.left_out[reason] += 1
            elif event["kind"] == "note":
                notes.append(Note(round(max(t - origin, 0), 6), str(event.get("text", ""))))

        channels = {}
        for channel, (t, values) in collector.take().items():
            series = recorded_series(channel, t.clip(origin), values, origin, self.options.hold_after)
            self.left_out["superseded command"] += len(t) - len(series.t)
            channels[channel] = series
        if not channels:
            raise self.nothing_to_replay()
        duration, started = round(end - origin, 6), self.recording.started
        started = None if started is None else started + origin
        return Timeline(channels, duration, measure_ticks(channels), sorted(notes), started=started)

    def commands(self, start: float, end: float) -> Iterator[Command]:
        """The last command of each channel before `start`, then every accepted line up to `end`."""
        origin, accepted, original = self.origin, self.accepted, self.options.original
        state: dict[str, Command] = {}
        begun = False
        for number, event, stored in self.recording.entries(skim=True):
            if event["kind"] != COMMAND or (message := accepted(number, event)) is IGNORED:
                continue
            t, channel = to_microsecond(event["t"] - origin), channel_of(message)
            begun = begun or channel is not None or t > 0
            if t > end:
                break
            if not begun or not expects_reply(event) or (t < start and not channel):
                continue
            body = wire_body(event, stored) if original or "sent" not in event else orjson.dumps(message)
            line = body + (b"\r\n" if event.get("eol") == "\r\n" else b"\n")
            if channel and t < start:
                state[channel] = start, channel, message, line
                continue
            if state:
                yield from (command for name, command in state.items() if (start, name) != (t, channel))
                state.clear()
            yield t, channel, message, line
        yield from state.values()

    def _is_unfinished(self, number: int, event: Event) -> bool:
        return event.get("eol") == "" and number in self.recording.unfinished

    def _count_uncarried_fields(self, message: dict[str, Any]) -> None:
        if message["cmd"] == "sensor" and message.get("accuracy", 3) != 3:
            self.left_out["sensor accuracy value"] += 1
        if not message.keys() <= KNOWN_KEYS[message["cmd"]]:
            self.left_out["unknown field"] += len(message.keys() - KNOWN_KEYS[message["cmd"]])

    def _reason_left_out(self, number: int, event: Event, message: Any) -> str | None:
        if number in self._refused:
            return "refused command"
        if self._is_unfinished(number, event):
            return "command without a newline"
        if message is IGNORED:
            return None if self.options.original else "dropped command"
        if message is UNREADABLE or find_problems(message):
            return "invalid command" if expects_reply(event) else None
        return f"{message['cmd']} command" if message["cmd"] in RESERVED else None
