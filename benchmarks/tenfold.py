"""The slowest commands on ten hours with three sensors. It runs only when it is named."""

from benchmarks import inputs, wide

SIZE = 10 * inputs.COMMANDS_AN_HOUR
LABEL = "ten hours"
COMMANDS = ("convert", "convert (to a route)", "replay (recording, `-o`)")


def run(table, folder):
    recording = wide.write_drive(folder, SIZE)
    commands = wide.commands(folder, recording)
    wide.time_commands(table, {name: commands[name] for name in COMMANDS}, LABEL)
    wide.time_slowest(table, folder, recording, SIZE, LABEL, rounds=1)
