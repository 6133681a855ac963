"""What each target of `refuse` answers in the agent's place."""

import pytest

import scproxy
from scproxy.faults.outcomes import Dropped
from scproxy.faults.setup import FaultSetup
from scproxy.protocol.injections import decode
from scproxy.protocol.stream import Command
from tests.support import LOSS, PING, STATUS, encode, fix, plan, reading

LINES = {
    "ping": encode(PING),
    "status": encode(STATUS),
    "wifi": encode({"cmd": "wifi", "results": []}),
    "fix": encode(fix()),
    "loss": encode(LOSS),
    "gyroscope": encode(reading("gyroscope", 0, 0, 0)),
    "not JSON": b"ping\n",
    "no object": b'["ping"]\n',
}


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("ping", ["ping"]),
        ("status", ["status"]),
        ("wifi", ["wifi"]),
        ("capabilities", []),
        ("location", ["fix", "loss"]),
        ("sensor", ["gyroscope"]),
        ("all", list(LINES)),
    ],
)
def test_only_the_target_is_refused(target, expected):
    engine = FaultSetup(plan({"refuse": {"target": target, "error": "busy"}})).engine()
    refused = []
    for name, line in LINES.items():
        [command] = decode([line])
        if engine.feed(Command(0, command.channel, line.strip())).fate == Dropped(refusal="busy"):
            refused.append(name)
    assert refused == expected


def test_a_misspelled_command_is_named():
    with pytest.raises(scproxy.InputError, match="did you mean 'ping'"):
        FaultSetup(plan({"refuse": {"target": "pingg"}}))
