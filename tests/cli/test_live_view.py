"""What `record` prints while traffic flows."""

import re
from pathlib import Path

from tests.cli.terminal import in_terminal
from tests.support import LOSS, PING, SCPROXY, Client, encode, fix, posix_only, reading, started

RECORD = ["record", "--listen", 0, "--to", "sim", "-o", "run.jsonl"]
FULL_FIX = fix(-33.8567844, 151.2152967, altitude_m=12.5, speed_mps=13.888889, bearing_deg=271.25, satellites=11)


def test_a_busy_sensor_hides_no_fix_no_loss_and_no_refusal():
    rare = [fix(48, satellites=n) for n in range(14)]
    rare += [LOSS, reading("gyroscope", 0, 0)]
    messages = [PING]
    for message in rare:
        messages += [reading("gyroscope", 0, 0, 0)] * 100
        messages.append(message)

    with started(*RECORD) as process:
        with Client(process.port) as client:
            client.finish(encode(*messages))
        assert process.stop() == 0

    assert process.output.count("satellites=") == 14
    assert process.output.count("lat=null") == 1
    assert "-> refused" in process.output
    assert "more gyroscope lines" in process.output
    assert process.output.count("sensor gyroscope") < 200


def test_every_line_of_a_short_burst_is_shown_or_counted():
    with started(*RECORD) as process:
        with Client(process.port) as client:
            client.finish(encode(PING, *[fix()] * 90))
        assert process.stop() == 0

    counted = sum(map(int, re.findall(r"(\d+) more location line", process.output)))
    assert counted > 0
    assert counted + process.output.count("location lat=") == 90


@posix_only
def test_in_80_columns_a_good_exchange_is_one_line_and_a_faulty_one_is_whole():
    with in_terminal(*SCPROXY, *RECORD, "--noise", 3) as terminal:
        with Client(terminal.port()) as client:
            client.ask(PING)
            client.ask({"cmd": "capabilities"})
            client.ask(FULL_FIX)
            client.ask(reading("accelerometer", 0.0123456, -0.123456, 9.812345))
            client.ask(FULL_FIX | {"bearing_deg": -88.75})
        terminal.expect("closed by the client")

        wait = r" +[\d.]+ ms$"
        terminal.expect(r"#1 +ping +-> ok.*" + wait)
        terminal.expect(r"#1 +capabilities +-> ok.*" + wait)
        terminal.expect(r"#1 +location -33.856784,151.215297.*\(changed\) +-> ok" + wait)
        terminal.expect(r"#1 +accelerometer 0.012346 -0.12346 9.8123 +-> ok" + wait)
        words = " ".join(terminal.lines()).split()
        assert {"altitude_m=12.5", "speed_mps=13.888889", "bearing_deg=-88.75", "satellites=11", "refused:"} <= {*words}


@posix_only
def test_in_80_columns_a_late_fix_keeps_its_place():
    Path("late.yaml").write_text("scenarios: {late: {actions: [{delay: {latency: 100ms}}]}}")
    with in_terminal(*SCPROXY, *RECORD, "--faults", "late.yaml") as terminal:
        with Client(terminal.port()) as client:
            client.ask(FULL_FIX)

        terminal.expect(r"#1 +location -33.856784,151.215297.* late\) +-> ok")
