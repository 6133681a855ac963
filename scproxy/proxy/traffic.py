"""The bytes of one connection: passed on, and recorded.

Without faults, bytes pass as they come. Under faults only whole lines do, so that one can be added between them, and
the client gets one reply for each of its commands, in order, whatever was dropped or added.

Nothing here awaits. So a command is in the file before any other task can relay its reply.
"""

from functools import lru_cache

from scproxy.faults.outcomes import ConnectionState, Dropped, Held, Send, fault_mark
from scproxy.net.outlet import Outlet
from scproxy.net.restoring import Leftovers
from scproxy.net.tasks import Signal
from scproxy.protocol.lines import LINE_TOO_LONG, OK, Framer, count_commands, join, refusal
from scproxy.protocol.stream import Pace
from scproxy.proxy.holding import HeldCommands, HeldReplies
from scproxy.proxy.turns import Answered, Turns
from scproxy.recording import encoding
from scproxy.recording.encoding import BY_PROXY, COMMAND, RESPONSE, encode_line, encode_lines, wire_prefix
from scproxy.recording.writer import RecordingWriter

# How much of an oversized or unfinished line is kept as a sample.
_SAMPLE_BYTES = 1024
# Commands that may await a reply, and bytes that a delay may hold, before the proxy stops reading that client.
_MAX_TURNS = 200_000
_MAX_DELAYED_BYTES = 4 * 1024 * 1024
# The replies that come together are nearly all the same.
_encode_reply = lru_cache(maxsize=4)(encode_line)


class Traffic:
    def __init__(
        self, conn: int, writer: RecordingWriter, leftovers: Leftovers, *, to_agent: Outlet, to_client: Outlet
    ) -> None:
        self.conn = conn
        self.to_agent = to_agent
        self.to_client = to_client
        self.commands = Framer()
        self.replies = Framer()
        self.command_count = 0
        # How many replies are still to come.
        self.owed = 0
        self.client_spoke_at = 0.0
        # Since when the agent has owed a reply and said nothing.
        self.agent_silent_since: float | None = None
        self.changed = Signal()
        # What the faults do to the connection itself. None until they take it over.
        self.fault_state: ConnectionState | None = None

        self._writer = writer
        self._held_commands = HeldCommands(conn)
        self._held_replies = HeldReplies(conn)
        self._turns = Turns(leftovers)
        # What the next `flush` sends to the agent, where that ends in the outlet, and what it writes to the recording.
        self._outgoing: list[bytes] = []
        self._outgoing_end = 0
        self._records: list[bytes] = []
        self._prefix = b""
        self._has_ended = False
        self._finished_while_held = False
        self._reported_partial_of = -1.0
        self._reported_block = False
        to_agent.on_late_send = lambda: self._record_releases(writer.now())
        to_client.on_late_send = self._record_deliveries

    @property
    def delayed_bytes(self) -> int:
        return self._held_commands.delayed_bytes

    @property
    def is_backlogged(self) -> bool:
        return len(self._turns) > _MAX_TURNS or self._held_commands.delayed_bytes > _MAX_DELAYED_BYTES

    @property
    def is_congested(self) -> bool:
        return self.to_agent.full or self.to_client.full or self.is_backlogged

    @property
    def can_send(self) -> bool:
        return self.fault_state is not None and not (self.to_agent.closed or self._has_ended)

    @property
    def unterminated(self) -> bytes:
        """What the client has sent after its last newline, and the agent has not got."""
        if not self.fault_state or self.commands.overflowed:
            return b""
        return bytes(self.commands.partial)

    # Commands without faults

    def pass_commands(self, t: float, chunk: bytes) -> list[bytes]:
        """Returns the lines that `chunk` completes."""
        lines = self.commands.feed(chunk)
        self.to_agent.put(_first_lines(chunk, len(lines)) if self.commands.overflowed else chunk)
        if lines:
            self._writer.write(encode_lines(wire_prefix(t, self.conn, COMMAND), lines))
            commands = count_commands(lines)
            if commands and not self.owed:
                self.agent_silent_since = t
            self.owed += commands
            self.command_count += commands
        return lines

    # Commands under faults

    def follow(self, state: ConnectionState) -> None:
        """The first call takes the connection over, unless part of a line has passed. Then call it again later."""
        if not self.fault_state:
            if self.commands.partial or self.replies.partial:
                return
            self._turns.begin_behind(self.owed)
            self._outgoing_end = self.to_agent.put_bytes
        self.fault_state = state
        self.to_client.set_pace(state.pace)
        self.to_agent.set_pace(Pace(bytes_per_second=state.pace.bytes_per_second))

    def split_commands(self, t: float, chunk: bytes) -> list[bytes]:
        """The lines that `chunk` completes. Give each to `take_command` or `take_blank`, and then `flush`."""
        self._prefix = wire_prefix(t, self.conn, COMMAND)
        return self.commands.feed(chunk)

    def take_command(self, line: bytes, fate: Send | Held | Dropped, *, is_json: bool) -> None:
        self.command_count += 1
        record = encode_line(b"", line, fault_mark(fate), is_json=is_json)
        if type(fate) is not Dropped:
            self._take(fate, self._prefix, record)
            return
        self._records.append(self._prefix + record)
        if not self._has_ended:  # Or a fault has just closed the connection, and nobody gets a reply.
            self._turns.add_proxy_reply(refusal(fate.refusal) if fate.refusal else OK)

    def take_blank(self, line: bytes) -> None:
        self._records.append(encode_line(self._prefix, line))
        self._add_outgoing(line)

    def take_added(self, t: float, command: Send | Held, *, mark: bytes = BY_PROXY) -> None:
        """A command that the client did not send."""
        self._take(command, wire_prefix(t, self.conn, COMMAND), encode_line(b"", command.line, mark))

    def is_delaying(self, command: Send | Held) -> bool:
        return command.released and self._held_commands.is_next(command.line)

    def end_delay(self, command: Send | Held) -> None:
        """Let go of the command that it `is_delaying`."""
        self._add_outgoing(command.line)
        self._held_commands.end_delay(leaves_at_byte=self._outgoing_end)

    def flush(self, t: float) -> None:
        self.to_agent.put(join(self._outgoing))
        if self._records:
            self._writer.write(b"".join(self._records))
        self._outgoing.clear()
        self._records.clear()
        self._record_releases(t)
        self._answer(t, [])

    # Replies

    def from_agent(self, t: float, chunk: bytes) -> None:
        self.agent_silent_since = None
        lines = self.replies.feed(chunk)
        if self.fault_state:
            self._answer(t, lines)
            return
        if self.commands.overflowed:
            # The agent saw the start of the oversized line, and its answer to that is not owed.
            chunk = _first_lines(chunk, self.owed)
            lines = lines[: self.owed]
        self.to_client.put(chunk)
        if lines:
            self._writer.write(encode_lines(wire_prefix(t, self.conn, RESPONSE), lines))
            self.owed = max(0, self.owed - count_commands(lines))
            self.changed.notify()
        if self.owed:
            self.agent_silent_since = t

    def refuse_oversized_line(self, t: float) -> None:
        self._writer.write(encode_line(wire_prefix(t, self.conn, RESPONSE), LINE_TOO_LONG, BY_PROXY))
        self.to_client.put(LINE_TOO_LONG + b"\n")

    # The end

    def client_finished(self) -> None:
        """Its input has ended. It may be waiting for its replies, or it may have given up on them."""
        is_holding = bool(self._held_commands.count or self._held_replies)
        self._finished_while_held = is_holding or (self.to_client.paced and self.owed > 0)

    def end_commands(self, t: float, fate: Send | Held | Dropped | None = None) -> None:
        """No command follows. `fate` is that of the `unterminated` bytes, where they are an injection."""
        self._has_ended = True
        last_bytes = b""
        if not isinstance(fate, Dropped):
            last_bytes = fate.line if fate else self.unterminated
        self.to_agent.put(last_bytes)
        record = _record_of_rest(self.commands, fault_mark(fate) if fate else b"")
        if not record:
            return
        if last_bytes and self._is_throttled:
            self._held_commands.queue(record, leaves_at_byte=self.to_agent.put_bytes)
            record = encoding.marked(record, encoding.HELD)
        self._writer.write(wire_prefix(t, self.conn, COMMAND) + record)
        self._record_releases(t)

    def end_replies(self, t: float) -> None:
        if self.fault_state and not self.replies.overflowed:
            self.to_client.put(bytes(self.replies.partial))
        if record := _record_of_rest(self.replies):
            self._writer.write(wire_prefix(t, self.conn, RESPONSE) + record)
        self.changed.notify()

    def close(self, t: float) -> None:
        """Pass on and record what is left, without waiting."""
        self.to_agent.on_late_send = lambda: self._record_releases(t)
        self.to_client.on_late_send = lambda: self._record_deliveries(t)
        self.to_agent.abandon()
        self.to_client.abandon()
        self.end_commands(t)
        self.end_replies(t)

    def report_hangs(self, patience: float) -> None:
        """A client that forgets the newline, or never reads, just hangs. Say so while it is still there."""
        if self.to_client.blocked_for > patience and not self._reported_block:
            self._reported_block = True
            self._writer.event("blocked", self.conn)
        waited = self._writer.now() - self.client_spoke_at
        is_news = self._reported_partial_of != self.client_spoke_at
        if waited > patience and is_news and self.commands.partial.strip() and not self.is_congested:
            self._reported_partial_of = self.client_spoke_at
            sample = self.commands.partial[:_SAMPLE_BYTES].decode(errors="replace")
            self._writer.event("partial", self.conn, text=sample)

    @property
    def _is_throttled(self) -> bool:
        """Also while a command would stand behind those that were held earlier."""
        return self.to_agent.paced or self._held_commands.count > 0

    def _take(self, command: Send | Held, prefix: bytes, record: bytes) -> None:
        """Give a command that goes to the agent its turn, and its line in the recording."""
        self._turns.add_command(command)
        if type(command) is Held:
            self._held_commands.delay(command.line, record)
            record = encoding.marked(record, encoding.HELD)
        elif self._is_throttled:
            self._add_outgoing(command.line)
            self._held_commands.queue(record, leaves_at_byte=self._outgoing_end)
            record = encoding.marked(record, encoding.HELD)
        else:
            self._add_outgoing(command.line)
            self._turns.at_agent += 1
        self._records.append(prefix + record)

    def _add_outgoing(self, line: bytes) -> None:
        self._outgoing.append(line)
        self._outgoing_end += len(line) + 1

    def _watch_agent(self, t: float) -> None:
        if not self._turns.at_agent:
            self.agent_silent_since = None
        elif self.agent_silent_since is None:
            self.agent_silent_since = t

    def _record_releases(self, t: float) -> None:
        held = self._held_commands.count
        if not held:
            return
        if lines := self._held_commands.released(t, self.to_agent.sent_bytes):
            self._writer.write(lines)
            self._turns.at_agent += held - self._held_commands.count
            self._watch_agent(t)

    def _record_deliveries(self, t: float | None = None) -> None:
        if not self._held_replies or self._client_gave_up():
            return
        if line := self._held_replies.delivered(self._writer.now() if t is None else t, self.to_client.sent_bytes):
            self._writer.write(line)

    def _client_gave_up(self) -> bool:
        """A socket takes the first bytes for a client that has left, and only then shows the reset."""
        return self._finished_while_held and self.to_client.check_for_reset()

    def _answer(self, t: float, from_agent: list[bytes]) -> None:
        """Deliver the agent's replies, and the proxy's own wherever their turn has come."""
        answered = self._turns.answer(from_agent, self.fault_state)
        self.owed = len(self._turns)
        self._watch_agent(t)
        self.changed.notify()
        if answered:
            self._deliver(t, answered)

    def _deliver(self, t: float, answered: list[Answered]) -> None:
        to_client = self.to_client
        end = to_client.put_bytes
        to_client.put(join([for_client for _, _, for_client in answered if for_client is not None]))
        are_held = self._holds_new_replies()
        prefix = wire_prefix(t, self.conn, RESPONSE)
        records = []
        for line, marks, for_client in answered:
            if are_held and for_client is not None:
                end += len(for_client) + 1
                self._held_replies.queue(leaves_at_byte=end)
                marks += encoding.HELD
            records.append(_encode_reply(prefix, line, marks))
        self._writer.write(b"".join(records))

    def _holds_new_replies(self) -> bool:
        """Whether a fault has kept the replies that were just put from reaching the client."""
        return self.to_client.paced or bool(self._held_replies) or self._client_gave_up()


def _record_of_rest(framer: Framer, marks: bytes = b"") -> bytes:
    """Take the bytes after the last newline, as a line of the recording without its prefix. Empty if there are none."""
    rest = bytes(framer.partial)
    framer.partial.clear()
    if not rest:
        return b""
    if framer.overflowed:
        return encode_line(b"", rest[:_SAMPLE_BYTES], encoding.TRUNCATED, terminated=False)
    return encode_line(b"", rest, marks, terminated=False)


def _first_lines(chunk: bytes, count: int) -> bytes:
    """`chunk` up to the end of that many lines, or all of it if it has fewer."""
    parts = chunk.split(b"\n", count)
    if len(parts) <= count:
        return chunk
    return chunk[: len(chunk) - len(parts[-1])]
