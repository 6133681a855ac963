"""A recording that stops anywhere still loads."""

import gzip
from pathlib import Path

import pytest

from scproxy.recording.reader import Recording
from tests.support import ROOT

RECORDING = Path("run.jsonl")


def stored_events(recording):
    return [event.as_stored() for block in recording.blocks() for event in block.events]


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_a_recording_cut_at_every_byte_loads(pack, caplog):
    example = ROOT / "recordings/manual-test.jsonl"
    whole = stored_events(Recording(example))
    data = pack(example.read_bytes())
    counts = []
    for size in range(len(data) + 1):
        RECORDING.write_bytes(data[:size])
        recording = Recording(RECORDING)
        events = stored_events(recording)
        assert events == whole[: len(events)]
        assert recording.damage or len(events) == len(whole)
        if pack is bytes:
            assert len(events) >= data[:size].count(b"\n") - 1
        counts.append(len(events))
    assert counts == sorted(counts)
    assert counts[-1] == len(whole)
    assert "cut short" in caplog.text
