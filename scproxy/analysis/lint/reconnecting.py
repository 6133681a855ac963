"""Finds a client that opens a new connection for each injection."""

from scproxy.analysis.lint.findings import Diagnosis, Findings
from scproxy.recording.blocks import Block
from scproxy.recording.events import Closed, Exchange, Opened

# So many such connections in a row, this close together, are a program's and not a person's.
_SHORTEST_ROW = 10
_LONGEST_GAP_S = 5.5


class ReconnectCheck:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        # The injections of each open connection that has had no more than one.
        self._new_connections: dict[int, list[Exchange]] = {}
        # The injections of the latest closed connections, which had one each.
        self._row: list[Exchange] = []

    def feed(self, block: Block) -> None:
        for event in block.others:
            if isinstance(event, Opened) and not event.by:
                self._new_connections[event.conn] = []
        if not self._new_connections:
            return

        for exchange in block.exchanges:
            if exchange.conn in self._new_connections and exchange.asked.channel and not exchange.by:
                self._add_injection(exchange)
        for event in block.others:
            if isinstance(event, Closed):
                self._close(event)

    def _add_injection(self, injection: Exchange) -> None:
        injections = self._new_connections[injection.conn]
        injections.append(injection)
        if len(injections) > 1:
            del self._new_connections[injection.conn]
            self._row = []

    def _close(self, closed: Closed) -> None:
        injections = self._new_connections.pop(closed.conn, None)
        if injections and closed.by in ("client", None):
            self._extend_row(injections[0])

    def _extend_row(self, injection: Exchange) -> None:
        if self._row and injection.t - self._row[-1].t >= _LONGEST_GAP_S:
            self._row = []
        self._row = [*self._row[-_SHORTEST_ROW:], injection]
        if len(self._row) < _SHORTEST_ROW:
            return

        message = f"{_SHORTEST_ROW} or more connections in a row each carried a single injection"
        # The row counts in full when it is first long enough, and by one after that.
        times = _SHORTEST_ROW if len(self._row) == _SHORTEST_ROW else 1
        self._findings.add(self._row[0], Diagnosis("reconnect-per-command", message), times=times)
