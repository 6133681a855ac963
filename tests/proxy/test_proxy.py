"""The proxy without faults: transparent, and complete in what it records."""

import json
import random
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import scproxy
from scproxy.recording.reader import Recording
from tests import agents
from tests.support import LOSS, OK, PING, STATUS, Client, encode, fix, read_events, run, started, wait_until

MIB = 1024 * 1024

PYTHON_CLIENT = """
import json, socket, sys
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as link:
    for command in json.loads(sys.argv[2]):
        link.sendall(json.dumps(command).encode() + b"\\n")
        print(link.makefile().readline(), end="")
"""
NODE_CLIENT = """
const [port, commands] = [Number(process.argv[1]), JSON.parse(process.argv[2])];
const link = require("net").connect(port, "127.0.0.1");
const next = () => (commands.length ? link.write(JSON.stringify(commands.shift()) + "\\n") : link.end());
require("readline").createInterface({ input: link }).on("line", (line) => { console.log(line); next(); });
next();
"""


def recorded_bytes(path, kind, conn=1):
    events = (event for block in Recording(path).blocks() for event in block.events)
    lines = [event for event in events if (event.as_stored()["kind"], event.conn) == (kind, conn)]
    return b"".join(line.body + line.eol.encode() for line in lines)


@pytest.mark.parametrize(
    "program", [[sys.executable, "-c", PYTHON_CLIENT], ["node", "-e", NODE_CLIENT]], ids=["python", "node"]
)
def test_clients_work_unchanged(proxy, program):
    if not shutil.which(program[0]):
        pytest.skip(f"{program[0]} is not installed")
    commands = [PING, fix(satellites=12), LOSS]
    output = subprocess.check_output([*program, str(proxy.port), json.dumps(commands)], timeout=30)
    replies = [json.loads(line) for line in output.splitlines()]
    assert replies == [agents.GREETING, OK, OK]
    wait_until(lambda: read_events(proxy.path, "close"))
    events = read_events(proxy.path)
    assert [event["kind"] for event in events] == ["open", *["command", "response"] * 3, "close"]
    assert [event["msg"] for event in events[1:-1:2]] == commands
    assert [event["msg"] for event in events[2:-1:2]] == replies
    assert [event["t"] for event in events] == sorted(event["t"] for event in events)
    assert scproxy.lint(proxy.path) == []


@pytest.mark.skipif(not shutil.which("nc") or sys.platform != "linux", reason="needs a netcat with -q")
def test_netcat_gets_its_reply(proxy):
    output = subprocess.check_output(["nc", "-q1", "127.0.0.1", str(proxy.port)], input=encode(STATUS), timeout=30)
    assert json.loads(output)["status"]["injecting"] is False
    assert [event["msg"] for event in read_events(proxy.path, "command")] == [STATUS]


@pytest.mark.parametrize("faults", [None, scproxy.Faults(noise=0, drop=0)], ids=["plain", "idle faults"])
def test_any_bytes_in_any_chunking_pass_and_come_back_from_the_recording(faults):
    pieces = [
        encode(fix()),
        b"\n",
        b"\r\n",
        b"\r",
        b" ",
        b"\t",
        b"\xff\xfe",
        b"\0",
        b"null",
        b'"msg":',
        b"}",
        b"1e999",
        b"NaN",
        b'{"cmd": "ping" , "x":1.50}',
        b'"\\ud800"',
        b"[" * 300 + b"]" * 300,
        "é\u2028".encode(),
        b"\xef\xbb\xbf{}",
        b"12345678901234567890123456789",
        b'{"a":1},"sent":{"b":2}',
        b"\n",
        b"\n",
    ]
    generator = random.Random(1)
    sent = []
    with agents.scripted(agents.echo) as port, scproxy.Proxy("run.jsonl", to=port, faults=faults) as proxy:
        for _ in range(120):
            data = b"".join(generator.choices(pieces, k=generator.randrange(25)))
            sent.append(data)
            with Client(proxy.port) as client:
                client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                position = 0
                while position < len(data):
                    position += client.socket.send(data[position : position + generator.choice([1, 7, 500])])
                assert client.finish() == data
    for conn, data in enumerate(sent, 1):
        assert recorded_bytes(proxy.path, "command", conn) == data
        assert recorded_bytes(proxy.path, "response", conn) == data
    assert all(isinstance(json.loads(line), dict) for line in proxy.path.read_text("utf-8").split("\n")[:-1])


def test_the_recording_says_how_each_line_was_stored(proxy):
    with Client(proxy.port) as client:
        client.finish(b'{"cmd":"ping"}\r\nplain\n\xff\n{"cmd":"status"}')
    stored = [
        {key: event[key] for key in event.keys() - {"t", "conn", "kind"}}
        for event in read_events(proxy.path, "command")
    ]
    assert stored == [{"msg": PING, "eol": "\r\n"}, {"text": "plain"}, {"base64": "/w=="}, {"msg": STATUS, "eol": ""}]


@pytest.mark.parametrize("faults", [None, scproxy.Faults(drop=0.5)], ids=["plain", "faults"])
def test_an_oversized_line_gets_the_owed_replies_and_one_error(faults):
    padding = MIB + 1 - len(encode(PING | {"pad": ""}))
    with (
        scproxy.Agent(delay=0.05) as agent,
        scproxy.Proxy("run.jsonl", to=agent.port, faults=faults) as proxy,
        Client(proxy.port) as bystander,
        Client(proxy.port) as client,
    ):
        assert client.ask(PING | {"pad": "x" * padding})["ok"]
        replies = client.finish(encode(fix(), fix()) + b"x" * (3 * MIB) + b"\n" + encode(PING))
        assert [json.loads(line)["ok"] for line in replies.splitlines()] == [True, True, False]
        assert bystander.ask(PING)["ok"]
    assert [finding.rule for finding in scproxy.lint(proxy.path, ignore=["unknown-field"])] == ["line-too-long"]


@pytest.mark.parametrize(
    ("absent", "cause"), [(agents.nobody, "refused"), (lambda: agents.scripted(lambda sock: None), "without a word")]
)
def test_an_absent_agent_closes_the_client_and_the_proxy_goes_on(absent, cause):
    with absent() as port, started("record", "--listen", 0, "--to", port, "-o", "run.jsonl", "--quiet") as process:
        for _ in range(2):
            with Client(process.port) as client:
                assert client.finish(encode(PING)) == b""
        process.expect(f"{cause}.*adb forward")
        assert process.stop() == 0
    assert [cause in event["error"] for event in read_events(Path("run.jsonl"), "close")] == [True, True]


def test_the_live_view_shows_exchanges_and_findings_as_plain_text():
    with started("record", "--listen", 0, "--to", "sim") as process, Client(process.port) as client:
        client.ask(PING)
        client.ask({"cmd": "\x1b[2J[red]"})
        process.expect(r"#1 +ping +-> ok .* ms")
        process.expect(r"error unknown-command: unknown command: \\x1b\[2J\[red\]")
        client.socket.sendall(b'{"cmd":"ping"}')
        process.expect("missing-newline")
        assert process.stop() == 0
    assert "\x1b" not in process.output
    (recording,) = Path("recordings").glob("*.jsonl")
    assert read_events(recording)[-1]["kind"] == "end"


def test_the_live_view_summarises_a_flood():
    with started("record", "--listen", 0, "--to", "sim", "-o", "run.jsonl") as process, Client(process.port) as client:
        client.finish(encode(PING) + encode(fix()) * 20_000)
        assert process.stop() == 0
    assert "too fast to show" in process.output
    assert "recorded 20,001 commands" in process.output
    assert process.output.count("\n") < 1000


def test_record_refuses_before_it_touches_a_file(agent):
    Path("old.jsonl").write_text("precious")
    on_taken_port = run("record", "--listen", agent.port, "--to", "sim", "-o", "old.jsonl", "--force", code=3)
    assert "already in use" in on_taken_port.stderr
    assert "--force" in run("record", "--listen", 0, "-o", "old.jsonl", code=2).stderr
    assert "proxy itself" in run("record", "--listen", agent.port, "--to", f"localhost:{agent.port}", code=2).stderr
    for bad in (["--ui", "--tiles", "junk"], ["--ignore", "junk"], ["--faults", "junk"], ["--control", "junk"]):
        assert "junk" in run("record", "--listen", 0, "--to", "sim", "-o", "old.jsonl", "--force", *bad, code=2).stderr
    assert [path.read_text() for path in Path().iterdir()] == ["precious"]


def test_a_page_that_does_not_start_costs_no_recording(monkeypatch):
    Path("old.jsonl").write_text("precious")
    Path("websockets.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(Path.cwd())  # The page's server imports what this process does.
    with (
        pytest.raises(scproxy.NetworkError, match="did not start"),
        scproxy.Proxy("old.jsonl", to="sim", ui=True, force=True),
    ):
        pass
    assert Path("old.jsonl").read_text() == "precious"


def test_an_output_that_cannot_be_made_is_named_with_a_page_too():
    Path("file").touch()
    with pytest.raises(scproxy.DiskError, match="file"), scproxy.Proxy("file/run.jsonl", to="sim", ui=True):
        pass


def test_control_needs_a_proxy_that_has_started():
    with pytest.raises(scproxy.ScproxyError, match="inside the `with` block"):
        scproxy.Proxy(to="sim").control("status")


def test_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with (
        scproxy.Proxy("run.jsonl", listen="[::1]:0", to="sim") as proxy,
        socket.create_connection(proxy.address) as client,
    ):
        client.sendall(encode(fix()))
        assert json.loads(client.recv(100)) == OK
