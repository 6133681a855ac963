"""One connection under faults. Only whole lines are passed on, so that one can be added between them.

The protocol has no ids, so `_turns` lists what each coming reply is for. The client gets exactly one
reply for each of its commands, in order, whatever was dropped or added.
"""

import base64
import math
from collections import deque
from collections.abc import Callable

import orjson
import trio

from scproxy.faults.engine import Engine
from scproxy.net.conversation import Conversation
from scproxy.net.outlet import Outlet
from scproxy.protocol.lines import OK, is_blank, join, parse, refusal
from scproxy.protocol.validation import channel_of
from scproxy.recording.events import (
    COMMAND,
    RESPONSE,
    SWALLOWED,
    encode_added,
    encode_line,
    sent_extra,
    wire_prefix,
)
from scproxy.recording.writer import RecordingWriter

# Commands that may await a reply before the proxy stops reading that client.
_MAX_TURNS = 200_000
# A turn is the proxy's own reply as bytes, or says what to do with the agent's.
_PASS, _SWALLOW = True, False


class FaultedConversation(Conversation):
    def __init__(
        self,
        conn: int,
        writer: RecordingWriter,
        to_agent: Outlet,
        to_client: Outlet,
        engine: Engine,
        catch_up: Callable[[], float],
        carriers: "dict[str | None, FaultedConversation]",
    ) -> None:
        """`catch_up` runs the plan up to now, and returns the time on its clock."""
        super().__init__(conn, writer, to_agent, to_client)
        self._engine, self._catch_up, self._carriers = engine, catch_up, carriers
        self._turns: deque[bytes | bool] = deque()
        self._rest_forwarded = False
        self.shape(engine.link)

    @property
    def is_congested(self) -> bool:
        return self.to_agent.full or self.to_client.full or len(self._turns) > _MAX_TURNS

    @property
    def can_inject(self) -> bool:
        return not (self.to_agent.closed or self.to_client.closed or self._rest_forwarded)

    def from_client(self, chunk: bytes) -> None:
        lines = self.commands.feed(chunk)
        clock = self._catch_up() if lines else 0
        # Read after catching up, so that whatever a fault has just sent stays earlier than these lines.
        self.client_spoke_at = t = self.writer.now()
        if self._engine.link.detached:
            self.writer.write(b"".join(self._dropped(t, line) for line in lines))
            return
        prefix, process, turns = wire_prefix(t, self.conn, COMMAND), self._engine.process, self._turns
        arrival, delay = trio.current_time(), 0.0
        records: list[bytes] = []
        outgoing: list[bytes] = []
        for line in lines:
            message = parse(line)
            channel = channel_of(message)
            if channel is None and is_blank(line):
                records.append(encode_line(prefix, line, message))
                outgoing.append(line)
                continue
            verdict = process(clock, channel, message)
            self._carriers[channel] = self
            self.command_count += 1
            if not verdict.copies:
                records.append(encode_line(prefix, line, message, sent_extra(None)))
                turns.append(refusal(verdict.refusal) if verdict.refusal else OK)
                continue
            if verdict.message is message:
                records.append(encode_line(prefix, line, message))
            else:
                changed = orjson.dumps(verdict.message)
                records.append(encode_line(prefix, line, message, sent_extra(changed)))
                line = changed + b"\r" if line.endswith(b"\r") else changed
            if verdict.delay > delay:
                self.to_agent.put(join(outgoing), arrival + delay if delay else -math.inf)
                outgoing, delay = [], verdict.delay
            outgoing.append(line)
            turns.append(_PASS)
            if extra := verdict.copies - 1:
                records += [encode_added(prefix, line)] * extra
                outgoing += [line] * extra
                turns += [_SWALLOW] * extra
        self.to_agent.put(join(outgoing), arrival + delay if delay else -math.inf)
        self.writer.write(b"".join(records))
        self._answer([])

    def inject(self, line: bytes) -> None:
        self.writer.write(encode_added(wire_prefix(self.writer.now(), self.conn, COMMAND), line))
        self.to_agent.put(line + b"\n")
        self._turns.append(_SWALLOW)
        self.owed = len(self._turns)

    def from_agent(self, chunk: bytes) -> None:
        self._answer(self.replies.feed(chunk))

    def client_ended(self) -> None:
        if self.commands.partial and not self.commands.overflowed:
            self._rest_forwarded = True
            self.to_agent.put(bytes(self.commands.partial))
        super().client_ended()

    def agent_ended(self) -> None:
        if not self.replies.overflowed:
            self.to_client.put(bytes(self.replies.partial))
        super().agent_ended()

    def _answer(self, from_agent: list[bytes]) -> None:
        """Deliver the agent's replies, and the proxy's own wherever their turn has come."""
        prefix, turns, link = (
            wire_prefix(self.writer.now(), self.conn, RESPONSE),
            self._turns,
            self._engine.link,
        )
        records: list[bytes] = []
        outgoing: list[bytes] = []
        encoded: dict[tuple[bytes, bool], bytes] = {}  # Replies repeat, so each is encoded once.

        def deliver(line: bytes, own: bool) -> None:
            record = encoded.get((line, own))
            if record is None:
                record = encode_added(prefix, line) if own else encode_line(prefix, line, parse(line))
                encoded[line, own] = record
            if link.damage and (damaged := link.damaged(line)) != line:
                line, record = damaged, b'%b,"damaged":"%b"}\n' % (record[:-2], base64.b64encode(damaged))
            records.append(record)
            outgoing.append(line)

        for line in [*from_agent, None]:
            while turns and type(own_reply := turns[0]) is bytes:
                turns.popleft()
                deliver(own_reply, True)
            if line is None:
                break
            if turns and not is_blank(line) and turns.popleft() is _SWALLOW:
                records.append(encode_line(prefix, line, parse(line), SWALLOWED))
            else:
                deliver(line, False)
        self.owed = len(turns)
        if records:
            self.to_client.put(join(outgoing))
            self.writer.write(b"".join(records))

    def _dropped(self, t: float, line: bytes) -> bytes:
        return encode_line(wire_prefix(t, self.conn, COMMAND), line, parse(line), sent_extra(None))
