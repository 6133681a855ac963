"""A proxy whose recording cannot be written."""

from contextlib import suppress
from pathlib import Path

from tests.proxy.support import RECORD, RECORDING, limited
from tests.support import OK, Client, fix, posix_only, read_events, run, started


@posix_only
def test_a_full_disk_stops_the_proxy_and_leaves_a_readable_recording():
    with started(*RECORD, "--to", "sim", **limited("RLIMIT_FSIZE", 20_000)) as process, Client(process.port) as client:
        answered = 0
        with suppress(OSError, ValueError):
            while answered < 1000:
                assert client.ask(fix()) == OK
                answered += 1
        assert process.wait() == 3
    assert "cannot write the recording run.jsonl" in process.output
    assert RECORDING.read_bytes().endswith(b"\n")
    assert len(read_events(RECORDING, "command")) >= answered > 50


def test_an_unwritable_folder():
    Path("file").write_text("")
    assert "file" in run("record", "--listen", 0, "--to", "sim", "-o", "file/run.jsonl", code=3).stderr
