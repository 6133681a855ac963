"""The lint rules: how grave each is, and what to do about it."""

from typing import Literal, NamedTuple

Severity = Literal["error", "warning"]


class LintRule(NamedTuple):
    severity: Severity
    remedy: str


# The names are stable, and docs/lint.md has an example of each.
RULES = {
    # Framing
    "invalid-json": LintRule("error", "Build each command with a JSON library."),
    "nan": LintRule("error", "JSON has no NaN or Infinity. Leave the field out, or send the three nulls for no fix."),
    "decimal-comma": LintRule("error", "Format numbers with a point whatever the locale, or use a JSON library."),
    "bom": LintRule("error", "Encode as UTF-8 without a byte order mark."),
    "encoding": LintRule("error", "Send plain UTF-8 text, with no length prefix."),
    "pretty-printed": LintRule("error", "Turn indentation off, so that each command is one line."),
    "multiple-objects": LintRule("error", "End every command with a newline."),
    "missing-newline": LintRule("error", "End every command with a newline, and flush."),
    "line-too-long": LintRule("error", "End every command with a newline, and keep it under 1 MiB."),
    "blank-line": LintRule("warning", "End each command with one newline, not two."),
    # Commands
    "not-an-object": LintRule("error", "Send one JSON object for each command, serialised once."),
    "unknown-command": LintRule("error", "Use ping, capabilities, status, location or sensor."),
    "unknown-sensor": LintRule("error", "Use accelerometer, gyroscope, magnetometer or barometer."),
    "misspelled-field": LintRule("error", "Rename the field."),
    "missing-field": LintRule("error", "Add the field."),
    "wrong-type": LintRule(
        "error", "Send numbers unquoted and values as a list; leave out an optional field you lack."
    ),
    "out-of-range": LintRule("error", "Keep the value within its range."),
    "vector-length": LintRule("error", "Send three values for a motion sensor, and one for the barometer."),
    "unsupported-channel": LintRule("error", "Ask for capabilities, and skip what the agent lacks."),
    "unknown-field": LintRule("warning", "The agent ignores it. Rename or remove it."),
    "partial-null": LintRule("warning", "For a signal loss set lat, lng and accuracy_m all to null; for a fix, none."),
    "unit-slip": LintRule("warning", "Send m/s² with gravity included, rad/s, µT and hPa."),
    "no-ping": LintRule("warning", "Send ping first, and check the version in its reply."),
    "reserved-command": LintRule("warning", "The agent accepts wifi and cell but does nothing with them."),
    # Values that cannot be right
    "swapped-coordinates": LintRule("warning", "Put the latitude in lat and the longitude in lng, in every code path."),
    "speed-unit": LintRule("warning", "Send speed_mps in metres per second."),
    "bearing-unit": LintRule("warning", "Send the direction of travel in degrees, clockwise from north."),
    "null-island": LintRule("warning", "Without a fix, send nothing or the three nulls, never 0,0."),
    "zero-accuracy": LintRule("warning", "Send a real radius, such as 5. Many apps take 0 for no accuracy."),
    "frozen-position": LintRule("warning", "Update the position with each fix, or send a speed of 0."),
    "out-of-order": LintRule("warning", "Send fixes from one queue, in the order of their times."),
    "rounded-coordinates": LintRule(
        "warning", "Send lat and lng with six decimals or more, or state a wider accuracy."
    ),
    # Replies and connections
    "reconnect-per-command": LintRule("warning", "Keep one connection open for the whole run."),
    "unread-replies": LintRule(
        "warning", "Read one reply for each command, or errors go unseen and the link fills up."
    ),
    "refused": LintRule("error", "Check ok in every reply, and act on its error."),
    "missing-reply": LintRule("error", "Check that the app is running and in the foreground."),
    "extra-reply": LintRule("error", "The agent must send exactly one line for each command."),
    "malformed-reply": LintRule("error", "A reply is an object with ok, and with error when ok is false."),
    "connection-failed": LintRule(
        "error",
        "If the agent is not there, start the app and check the address given to --to. "
        "If it answers wrongly, mend or upgrade it.",
    ),
    "no-commands": LintRule("error", "Point the client at the port that the proxy listens on."),
}
