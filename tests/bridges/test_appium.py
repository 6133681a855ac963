"""What the real Appium of tests/appium cannot show: logins, older servers, and servers that fail."""

import base64
import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import scproxy
from tests.bridges.bridged import bridged, free_port, recording
from tests.bridges.fake_programs import serving
from tests.support import OK, Client, fix, run, started

PASSWORD = "s3cr3t/#k=y"
IPHONE = {"GET /appium/capabilities": {"capabilities": {"platformName": "iOS"}}}


class _Request(BaseHTTPRequestHandler):
    def answer(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        command = body.get("script") or f"{self.command} {self.path.removeprefix('/session/1')}".strip()
        self.server.heard.append((command, body))
        self.server.login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        value = self.server.answers.get(command, (404, "unknown command", "not found"))
        status = 200
        if isinstance(value, tuple):
            status, error, message = value
            value = {"error": error, "message": message}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(value if isinstance(value, bytes) else json.dumps({"value": value}).encode())

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


@contextmanager
def session(answers):
    """`answers` has a value for each command, or the status, name and message of an error."""
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), _Request)) as server:
        server.answers = answers
        server.heard = []
        server.target = f"appium=http://me:{PASSWORD}@127.0.0.1:{server.server_port}/session/1"
        yield server


def test_the_password_reaches_the_server_and_no_output(tmp_path, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")  # Not for a server on this machine.
    refusal = (500, "unknown error", f"the key {PASSWORD} may not do that")
    with session(IPHONE | {"mobile: setSimulatedLocation": refusal}) as server:
        outputs = ["--report", "report.json", "--junit", "junit.xml", "-o", "played.jsonl"]
        done = run("replay", recording(tmp_path, [fix()]), "--to", server.target, *outputs, code=3)
        with started("record", "--listen", 0, "--to", server.target, "-o", "recorded.jsonl") as proxy:
            with Client(proxy.port) as client:
                assert client.ask(fix())["error"] == "the key *** may not do that"
            assert proxy.stop() == 0
    assert server.login == f"me:{PASSWORD}"
    written = "".join(path.read_text("utf-8") for path in Path().glob("*.*"))
    assert "/session/1" in written
    assert "s3cr3t" not in written + done.stdout + done.stderr + proxy.output


def test_an_older_server_and_iphone_get_the_older_commands(caplog):
    answers = {"GET": {"platformName": "iOS"}, "POST /location": None, "mobile: resetLocationService": None}
    with session(answers) as server, bridged(server.target) as client:
        assert client.ask(fix(1, 2)) == OK
        assert client.ask(fix(3, 4)) == OK
    assert server.heard[-3:] == [
        ("POST /location", {"location": {"latitude": 1, "longitude": 2}}),
        ("POST /location", {"location": {"latitude": 3, "longitude": 4}}),
        ("mobile: resetLocationService", {"script": "mobile: resetLocationService", "args": [{}]}),
    ]
    assert "stay" not in caplog.text


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        ((401, "unauthorized", PASSWORD), "user and password"),
        ((404, "invalid session id", ""), "no such session"),
        (b"<html>", "does not answer as Appium does"),
        ({"capabilities": {"platformName": "Windows"}}, "Android or iOS"),
        ([], "base path"),
    ],
)
def test_a_session_that_cannot_be_used_gets_the_way_out(answer, advice):
    with session({"GET /appium/capabilities": answer}) as server:
        with pytest.raises(scproxy.NetworkError, match=advice) as raised, bridged(server.target):
            pass
        assert "s3cr3t" not in str(raised.value)


@pytest.mark.parametrize(
    ("place", "advice"),
    [
        ("127.0.0.1:{}", "is its server running"),
        ("127.0.0.1:port", "cannot be read"),
        ("[::1]:99999", "cannot be read"),
    ],
)
def test_a_server_that_is_not_there_gets_the_way_out(place, advice):
    with (
        pytest.raises(scproxy.ScproxyError, match=advice),
        bridged(f"appium=http://{place.format(free_port())}/session/1"),
    ):
        pass
