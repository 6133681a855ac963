"""What every bridge does, whatever its target."""

import json
from contextlib import asynccontextmanager, nullcontext

import trio

from scproxy.bridges import bridge
from scproxy.bridges.driver import Driver, Fix, decimal, fix_of
from scproxy.net.address import Address
from tests.support import LOSS, OK, encode, fix, reading


class SlowTarget(Driver):
    def __init__(self):
        self.got = []
        self.questions = 0

    def connect(self):
        return nullcontext()

    @property
    def gaps(self):
        self.questions += 1
        return {}

    async def set_location(self, value):
        await trio.sleep(0.01)
        self.got.append(value and value.lat)

    async def set_sensor(self, sensor, values):
        await trio.sleep(0.01)
        self.got.append(values)


@asynccontextmanager
async def serving(target):
    async with (
        bridge.Bridge("slow", target, Address("127.0.0.1", 0)).open() as endpoint,
        await trio.open_tcp_stream(*endpoint.address) as stream,
    ):

        async def ask(messages):
            await stream.send_all(encode(*messages))
            replies = b""
            while replies.count(b"\n") < len(messages):
                replies += await stream.receive_some()
            return [json.loads(line) for line in replies.splitlines()]

        ask.hang_up = stream.aclose
        yield endpoint, ask


async def test_a_slow_target_gets_every_fix_and_only_readings_give_way():
    def second(lat):
        return [fix(lat), *(reading("gyroscope", lat, tick, 0) for tick in range(10))]

    messages = [message for lat in range(20) for message in second(lat)] + [LOSS]
    target = SlowTarget()
    async with serving(target) as (_, ask):
        replies = await ask(messages)
    kept = [message for message, reply in zip(messages, replies, strict=True) if reply == OK]
    assert target.got == [message.get("values", message.get("lat")) for message in kept]
    assert len(kept) < len(messages)
    assert replies.count(OK | {"superseded": True}) == len(messages) - len(kept)
    for lat in range(20):
        assert lat in target.got
        assert [lat, 9, 0] in target.got
    assert target.questions == 3  # For the first fix, the first reading and the loss.


async def test_a_live_client_is_told_once_that_its_target_holds_it_up(caplog, monkeypatch):
    monkeypatch.setattr(bridge, "_BUSY_S", 0.05)
    replayed_to = SlowTarget()
    replayed_to.is_for_replay = True
    async with serving(replayed_to) as (_, ask):
        await ask(20 * [fix()])
    assert not caplog.messages
    async with serving(SlowTarget()) as (_, ask):
        await ask(20 * [fix()])
    assert len(caplog.messages) == 1
    assert "slower than its client" in caplog.text


async def test_a_clock_never_goes_back_and_is_given_back_when_its_client_leaves():
    class ClockedTarget(SlowTarget):
        has_clock = True

        async def set_clock(self, unix_ms):
            self.got.append(unix_ms)

    def clock(unix_ms):
        return {"cmd": "clock", "unix_ms": unix_ms}

    async with serving(SlowTarget()) as (_, ask):
        offer, reply = await ask([{"cmd": "capabilities"}, clock(1)])
        assert "clock" not in offer["capabilities"]
        assert reply["error"] == "unknown command: clock"
    target = ClockedTarget()
    async with serving(target) as (_, ask):
        assert (await ask([{"cmd": "capabilities"}]))[0]["capabilities"]["clock"] is True
        replies = await ask([clock(2000), fix(1), clock(1000), clock(-1), clock("3000"), clock(3000.5)])
        assert [reply["ok"] for reply in replies] == [True, True, True, False, False, True]
        await ask.hang_up()
        while None not in target.got:
            await trio.sleep(0.01)
    assert target.got == [2000, 1, 2000, 3000.5, None]


def test_numbers_are_written_plainly():
    numbers = [0, -0.0, 100, -1e-12, 1e-7, 1e12, -33.86881234]
    assert list(map(decimal, numbers)) == ["0", "0", "100", "0", "0.0000001", "1000000000000", "-33.86881234"]


def test_a_fix_is_made_fit_for_any_target():
    assert fix_of(fix(1, 2, accuracy_m=None, satellites=7.0, bearing_deg=360)) == Fix(1, 2, 5, 7, bearing_deg=0)
    assert fix_of(fix(1, None)) is None
