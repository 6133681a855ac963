"""A tester's `lose` takes over connections that had no faults, wherever they are in a line."""

import json
import random
from functools import partial

import pytest

from scproxy.faults.engine import Engine
from tests.proxy.without_sockets import ProxiedConnection
from tests.support import LOSS, OK, PING, encode, fix

NUMBERS = range(1, 9)


def numbered_reply(command):
    return OK | {"n": command["n"]} if "n" in command else OK


@pytest.mark.parametrize("seed", range(40))
def test_a_loss_holds_back_a_client_that_still_gets_each_reply(seed):
    engine = Engine()
    connection = ProxiedConnection(engine)
    commands = [fix(0)]
    for n in NUMBERS:
        commands += [fix(n), PING | {"n": n}]
    data = encode(*commands)
    cut = random.Random(seed).randrange(len(encode(fix(0))), len(data) // 2)

    connection.from_client(data[:cut])
    connection.faults.act(partial(engine.lose, True))
    connection.from_client(data[cut:])

    begun = [json.loads(line) for line in data.splitlines()[: len(data[:cut].splitlines())]]
    expected = [each for each in begun if each["cmd"] == "location"]
    # Where the client is in the middle of a ping, the loss takes a connection of the proxy's own.
    is_in_ping = not data[:cut].endswith(b"\n") and begun[-1]["cmd"] == "ping"
    if not is_in_ping:
        expected.append(LOSS)
    assert [each for each in connection.agent.messages() if each["cmd"] == "location"] == expected

    connection.faults.act(partial(engine.lose, False))
    assert connection.agent.messages()[-1] == fix(8)

    connection.traffic.from_agent(0, encode(*map(numbered_reply, connection.agent.messages())))
    assert connection.client.messages() == [numbered_reply(each) for each in commands]
