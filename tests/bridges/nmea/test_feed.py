"""The NMEA feed, as gpsd, gpxlogger and plain listeners hear it."""

import json
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import dropwhile
from xml.etree import ElementTree

import pynmea2
import pytest

from tests.bridges.bridged import FULL, bridged, free_port, recording
from tests.support import LOSS, OK, PATIENCE_S, encode, fix, started, wait_until, write_recording

GPSD = shutil.which("gpsd") or shutil.which("gpsd", path="/usr/sbin")


def connect(port):
    def attempt():
        with suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port), PATIENCE_S)

    return wait_until(attempt)


@contextmanager
def gpsd(port):
    """Yields the port of a gpsd that connects to the feed once it has a client."""
    own = free_port()
    with subprocess.Popen([GPSD, "-N", "-b", "-S", str(own), f"tcp://127.0.0.1:{port}"]) as daemon:
        try:
            yield own
        finally:
            daemon.kill()


@contextmanager
def gpsd_reports(port):
    """Yields gpsd's position reports, each with the count of used satellites that gpsd had told of before it."""

    def reports():
        used = None
        for report in map(json.loads, lines):
            if report["class"] == "SKY" and "satellites" in report:
                used = sum(satellite["used"] for satellite in report["satellites"])
            elif report["class"] == "TPV":
                yield report | {"used": used}

    with gpsd(port) as own, connect(own) as sock, sock.makefile() as lines:
        sock.sendall(b'?WATCH={"enable":true,"json":true}\n')
        yield reports()


@contextmanager
def listener(port):
    """Yields the latitude of each cycle from the first fix on, or None for a loss."""
    with connect(port) as sock, sock.makefile() as lines:
        sock.shutdown(socket.SHUT_WR)  # As `socat` does when it has nothing to send.
        cycles = (pynmea2.parse(line, check=True) for line in lines if line.startswith("$GPRMC"))
        assert [next(cycles).status for _ in range(3)] == ["V"] * 3
        heard = (round(rmc.latitude, 6) if rmc.status == "A" else None for rmc in cycles)
        yield dropwhile(lambda latitude: latitude is None, heard)


def feed_port(replay):
    return int(replay.expect(r"nmea on \S+:(\d+)")[1])


def walk(folder, count, gap):
    """A recording, and the latitudes in it."""
    latitudes = [index / 1000 for index in range(count)]
    return recording(folder, [fix(lat) for lat in latitudes], gap), latitudes


@pytest.mark.skipif(not GPSD, reason="gpsd is not installed")
def test_gpsd_reports_what_a_replay_sent(tmp_path):
    messages = [
        fix(25.197, 55.274, **FULL),
        fix(-33.868812, -70.999999999, **FULL | {"satellites": 27}, accuracy_m=37.5),
        LOSS,
        fix(-0.5, 179.5, **FULL | {"satellites": 1, "altitude_m": -20, "speed_mps": 0}, accuracy_m=0.4),
        fix(1, -2, accuracy_m=2000),
    ]
    with (
        started("replay", recording(tmp_path, messages), "--to", "nmea=0") as replay,
        gpsd_reports(feed_port(replay)) as reports,
    ):
        seen = [next(report for report in reports if report["mode"] > 1)]
        seen += [next(reports) for _ in messages[1:]]
        assert replay.wait() == 0
    for message, report in zip(messages, seen, strict=True):
        assert report["used"] == message.get("satellites", 0 if message is LOSS else 12)
        assert (report["mode"] == 1) == (message is LOSS)
        assert (report.get("lat"), report.get("lon")) == pytest.approx((message["lat"], message["lng"]), abs=1e-7)
        for ours, theirs in [
            ("accuracy_m", "eph"),
            ("accuracy_m", "epx"),
            ("altitude_m", "altMSL"),
            ("bearing_deg", "track"),
        ]:
            assert report.get(theirs) == pytest.approx(message.get(ours), abs=0.01)
        assert "speed_mps" not in message or report["speed"] == pytest.approx(message["speed_mps"], abs=0.001)


@pytest.mark.skipif(not (GPSD and shutil.which("gpxlogger")), reason="gpsd or gpxlogger is not installed")
def test_gpxlogger_outlasts_a_tunnel_and_logs_the_satellites(tmp_path):
    # It gives up after 5 s without a word from gpsd.
    timed = [(0, fix(1, **FULL)), (0.3, LOSS), (6.3, fix(2, **FULL | {"satellites": 5}))]
    with (
        started("replay", write_recording(tmp_path / "tunnel.jsonl", timed), "--to", "nmea=0") as replay,
        gpsd(feed_port(replay)) as port,
    ):
        connect(port).close()
        with subprocess.Popen(["gpxlogger", f"127.0.0.1:{port}"], stdout=subprocess.PIPE) as logger:
            try:
                assert replay.wait() == 0
            finally:
                logger.terminate()
            points = ElementTree.fromstring(logger.stdout.read()).findall(".//{*}trkpt")
    assert [(float(point.get("lat")), point.findtext("{*}sat")) for point in points] == [(1, "9"), (2, "5")]


def test_a_held_fix_is_not_repeated_but_the_receiver_is_not_silent():
    port = free_port()
    with bridged(f"nmea={port}") as client:
        assert client.ask(fix(satellites=4)) == OK
        with connect(port) as sock, sock.makefile() as lines:
            next(line for line in lines if line.startswith("$GPGGA") and ",N," in line)
            assert next(lines).startswith("$GPGSV,1,1,04,")


def test_in_lockstep_every_cycle_has_the_time_of_the_run(tmp_path):
    source = write_recording(tmp_path / "tunnel.jsonl", [(0, fix(1)), (1.5, LOSS), (4, fix(2)), (3600, fix(3))])
    options = ["--lockstep", "--speed", "max", "--date", "2030-05-06T07:00:00Z"]
    with started("replay", source, "--to", "nmea=0", *options) as replay:
        with connect(feed_port(replay)) as sock, sock.makefile() as lines:
            cycles = [pynmea2.parse(line) for line in lines if line.startswith("$GPRMC")]
        assert replay.wait() == 0
    start = datetime(2030, 5, 6, 7, tzinfo=UTC)
    assert [(rmc.datetime - start).total_seconds() for rmc in cycles] == [-0.3, -0.2, -0.1, 0, 1.5, 2, 3, 4, 3600]
    assert "".join(rmc.status for rmc in cycles) == "VVVAVVVAA"


def test_listeners_come_and_go_and_one_that_does_not_read_holds_nobody_up():
    port = free_port()
    many = 5000
    with bridged(f"nmea={port}") as client, ThreadPoolExecutor() as pool:
        assert client.ask(fix(1)) == OK
        with listener(port) as quick, listener(port) as stuck:
            heard = pool.submit(list, iter(quick.__next__, 3))
            assert client.finish(encode(*[fix(2)] * many, fix(3))).count(b"true") == many + 1
            assert heard.result() == [1, *[2] * many]
            assert list(iter(stuck.__next__, 3)) == [1, *[2] * many]


def test_a_live_client_waits_for_a_stuck_listener_only_so_long(monkeypatch, caplog):
    monkeypatch.setattr("scproxy.bridges.nmea.feed.ANSWER_TIMEOUT_S", 0.2)
    port = free_port()
    many = 3000
    with bridged(f"nmea={port}") as client, listener(port):
        assert client.finish(encode(*[fix()] * many)).count(b"true") == many
    assert "dropped a listener" in caplog.text


def test_a_slow_listener_makes_a_replay_late_and_hears_all_of_it(tmp_path):
    source, expected = walk(tmp_path, 5000, gap=1)
    with started("replay", source, "--to", "nmea=0", "--speed", "max") as replay:
        with listener(feed_port(replay)) as latitudes:
            heard = [next(latitudes)]
            time.sleep(0.7)
            heard += latitudes
        assert replay.wait() == 0
        assert heard == expected


def test_a_replay_waits_for_a_listener_and_fails_if_it_leaves_just_before_the_end(tmp_path):
    with started("replay", walk(tmp_path, 3, gap=0.5)[0], "--to", "nmea=0") as replay:
        replay.expect("waiting for a listener")
        connect(feed_port(replay)).close()
        time.sleep(0.3)
        with listener(feed_port(replay)) as latitudes:
            assert next(latitudes) == 0
        assert replay.wait() == 3
        assert "the last listener has left" in replay.output


def test_a_listener_that_leaves_sentences_unread_fails_the_replay(tmp_path):
    with started("replay", walk(tmp_path, 60, gap=1)[0], "--to", "nmea=0", "--speed", "max") as replay:
        with connect(feed_port(replay)) as sock:
            wait_until(lambda: sock.recv(65536, socket.MSG_PEEK).count(b",A*") == 60)
        assert replay.wait() == 3
        assert "without reading all" in replay.output


def test_what_nobody_heard_goes_to_the_next_listener(tmp_path):
    source, expected = walk(tmp_path, 4, gap=0.3)
    with started("replay", source, "--to", "nmea=0", "--reconnect") as replay:
        with listener(feed_port(replay)) as latitudes:
            heard = [next(latitudes)]
        replay.expect("(?s)has left.*waiting for a listener")
        with listener(feed_port(replay)) as latitudes:
            heard += latitudes
        assert replay.wait() == 0
        assert list(dict.fromkeys(heard)) == expected
