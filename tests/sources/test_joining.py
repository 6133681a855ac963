"""Several sources end to end."""

from pathlib import Path

import scproxy
from tests.support import delivered, fix, played, reading, run, write_recording

RECORDING = Path("run.jsonl")
METRE = 1 / 111_195


def test_joined_recordings_stay_byte_for_byte_with_a_step_between():
    write_recording(RECORDING, [(5, fix(1, own=1)), (6, fix(1.00001))], end=7)
    write_recording(Path("next.jsonl"), [(9, fix(1.0002)), (10, fix(1.0003))])
    run("convert", RECORDING, "next.jsonl", "-o", "both.jsonl")
    assert played("both.jsonl") == [(0, fix(1, own=1)), (1, fix(1.00001)), (2, fix(1.0002)), (3, fix(1.0003))]
    assert scproxy.load("both.jsonl").timeline.channels["location"].held.tolist() == [False, True, False, False]


def test_a_part_of_a_join_is_moved_command_for_command_with_the_field_of_the_new_place():
    write_recording(RECORDING, [(0, reading("barometer", 990)), (0, fix(1)), (1, fix(1.0001))], end=2)
    both = [
        RECORDING,
        write_recording(Path("next.jsonl"), [(0, fix(1.0002, own=1)), (1, fix(1.0003)), (2, fix(1.0004))]),
    ]
    sent = [each for _, each in played(both, start=2.5, end=3, move_to="70,11")]
    assert sent == [reading("barometer", 990), fix(70.0002, own=1), fix(70.0003)]
    derived = played(both, move_to="70,11", derive_sensors=True)
    fields = [each["values"] for _, each in derived if each.get("type") == "magnetometer"]
    assert fields
    assert all(z < -45 for _, _, z in fields)


def test_joined_sources_play_naturally_each_at_its_own_pace():
    slow = write_recording(Path("slow.jsonl"), [(t, fix(48 + 2 * t * METRE)) for t in range(6)])
    fast = write_recording(Path("fast.jsonl"), [(t, fix(48 + 20 * t * METRE)) for t in range(6)])
    scproxy.replay(scproxy.load([slow, fast]), to="sim", natural=True, speed=50, rate=50, output=RECORDING)
    assert {round(message["speed_mps"], -1) for t, message in delivered(RECORDING) if t % 5} == {100, 1000}
