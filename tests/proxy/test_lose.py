"""A tester's `lose` takes over connections that had no faults, wherever they are in a line."""

import json
import random

import pytest

from scproxy.faults.engine import Engine
from scproxy.net.address import Address
from scproxy.proxy.live_faults import LiveFaults
from scproxy.proxy.traffic import Traffic
from tests.support import LOSS, OK, PING, encode, fix


class End:
    """Stands for the recording, or for one socket."""

    closed = False

    def __init__(self):
        self.data = b""

    def put(self, data):
        self.data += data

    def now(self):
        return 0

    def lines(self):
        return [json.loads(line) for line in self.data.splitlines()]

    write = put
    set_pace = staticmethod(lambda pace: None)


@pytest.mark.parametrize("seed", range(40))
def test_a_loss_holds_back_a_client_that_still_gets_each_reply(seed):
    generator, recording, agent, client = random.Random(seed), End(), End(), End()
    faults = LiveFaults(Engine(), recording, Address("", 0), on_detach=None)
    faults.add(traffic := Traffic(1, recording, agent, client))
    data = encode(fix(0), *(command for n in range(1, 9) for command in (fix(n), PING | {"n": n})))
    cut = generator.randrange(len(encode(fix(0))), len(data) // 2)

    faults.from_client(traffic, data[:cut])
    faults.act(faults.engine.lose, True)
    faults.from_client(traffic, data[cut:])
    fixes = [each for each in agent.lines() if each["cmd"] == "location"]
    begun = data[:cut].count(b"\n") + (not data[:cut].endswith(b"\n"))
    passed = [each for each in map(json.loads, data.splitlines()[:begun]) if "lat" in each]
    # Where the client is in the middle of a ping, the loss takes a connection of the proxy's own.
    is_in_ping = not data[:cut].endswith(b"\n") and b"ping" in data.splitlines()[begun - 1]
    assert fixes == passed + [LOSS] * (not is_in_ping)

    faults.act(faults.engine.lose, False)
    assert agent.lines()[-1] == fix(8)
    traffic.from_agent(0, encode(*(OK | {"n": each["n"]} if "n" in each else OK for each in agent.lines())))
    assert client.lines() == [OK, *(reply for n in range(1, 9) for reply in (OK, OK | {"n": n}))]
