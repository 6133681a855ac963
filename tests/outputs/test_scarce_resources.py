"""An output appears whole or not at all, when the disk or the memory runs out or the terminal closes."""

import gzip
import json
import signal
import time
from pathlib import Path

import pytest

from tests.proxy.support import limited, linux_only
from tests.support import ROOT, posix_only, run, started, wait_until


@posix_only
def test_a_full_disk_leaves_an_earlier_output_whole():
    Path("out.jsonl").write_text("earlier")
    source = ROOT / "scenarios/tunnel-multi-sensor.json"
    done = run("convert", source, "-o", "out.jsonl", "--force", code=3, **limited("RLIMIT_FSIZE", 20_000))
    assert "cannot write out.jsonl" in done.stderr
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


@linux_only
@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("trace.gpx.gz", lambda: gzip.compress(bytes(1 << 24)) * 300),
        ("run.jsonl.gz", lambda: gzip.compress(b"x" * (1 << 24)) * 300),
        ("ticks.json", lambda: b'{"duration_s":3e7,"baseline":{"barometer":[1],"update_intervals_ms":{"sensors":1}}}'),
        ("huge.csv", None),
    ],
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(name, make):
    with Path(name).open("wb") as file:
        if make:
            file.write(make())
        else:
            file.truncate(3 << 30)
    done = run("convert", name, "-o", "out.jsonl", code=2, **limited("RLIMIT_AS", 600 << 20))
    assert "limit" in done.stderr


@posix_only
def test_a_closed_terminal_leaves_no_draft():
    Path("long.json").write_text(json.dumps({"duration_s": 1e6, "baseline": {"barometer": [1000]}}))
    with started("convert", "long.json", "-o", "out/long.jsonl") as process:
        wait_until(lambda: list(Path().glob("out/.*")))
        time.sleep(0.05)
        assert process.stop(signal.SIGHUP) == 130
    assert list(Path("out").iterdir()) == []
