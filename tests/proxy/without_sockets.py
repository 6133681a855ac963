"""One proxied connection under faults, on a clock of its own and without sockets."""

import json

from scproxy.net.address import Address
from scproxy.proxy.live_faults import LiveFaults
from scproxy.proxy.traffic import Traffic


class Sink:
    """Stands for the recording, or for one socket. It takes all bytes at once."""

    closed = False
    paced = False

    def __init__(self):
        self.data = b""
        self.t = 0.0

    def put(self, data):
        self.data += data

    write = put

    def set_pace(self, pace):
        pass

    def now(self):
        return self.t

    @property
    def put_bytes(self):
        return len(self.data)

    sent_bytes = put_bytes

    def messages(self):
        return [json.loads(line) for line in self.data.splitlines()]


class ProxiedConnection:
    def __init__(self, engine):
        self.recording = Sink()
        self.agent = Sink()
        self.client = Sink()
        self.faults = LiveFaults(engine, self.recording, Address("", 0), on_fix=lambda *_: None, on_detach=None)
        self.traffic = Traffic(1, self.recording, self.faults.leftovers, to_agent=self.agent, to_client=self.client)
        self.faults.add(self.traffic)

    def from_client(self, data, t=0.0):
        self.recording.t = t
        self.faults.from_client(self.traffic, data)
