"""Says what is wrong with a line that is JSON and no proper command, and what its author probably meant."""

from collections.abc import Iterator, Sequence
from typing import Any

from scproxy.analysis.lint.findings import Diagnosis
from scproxy.protocol.fields import COMMANDS, LOCATION, REQUIRED_IN_FIX, SENSORS, Message
from scproxy.protocol.validation import Problem
from scproxy.text import likely_meant, shorten

# A command may hold any number of unknown keys, and each takes a search for what was meant.
_MOST_KEYS = 30
# What other protocols call these fields. Spelling alone does not reveal them.
_OTHER_NAMES = {
    "cmd": ("type", "action", "op", "method"),
    "type": ("sensor", "name", "kind"),
    "values": ("data",),
}
_LARGEST_LONGITUDE = 180


def diagnose_command(message: Any, problems: Sequence[Problem] = ()) -> Iterator[Diagnosis]:
    """For parsed JSON that has `problems`, or keys that the protocol does not know."""
    if type(message) is not dict:
        yield Diagnosis("not-an-object", problems[0].message)
        return

    missing = [problem.field for problem in problems if problem.rule == "missing-field"]
    yield from _diagnose_keys(message, missing)

    by_rule: dict[str, list[Problem]] = {}
    for problem in problems:
        if problem.rule != "missing-field":
            by_rule.setdefault(problem.rule, []).append(problem)
    for alike in by_rule.values():
        yield _diagnose_values(message, alike)


def diagnose_partial_null(fix: Any) -> Diagnosis | None:
    """A fix has all of its three required fields, and a signal loss has none."""
    nulls = [key for key in REQUIRED_IN_FIX if getattr(fix, key) is None]
    if len(nulls) in (0, len(REQUIRED_IN_FIX)):
        return None
    effect = "the fix has no accuracy" if nulls == ["accuracy_m"] else "the agent takes it as a signal loss"
    message = f"only {' and '.join(nulls)} of {', '.join(REQUIRED_IN_FIX)} is null, so {effect}"
    return Diagnosis("partial-null", message, topic=LOCATION)


def _diagnose_keys(message: Message, missing: list[str]) -> Iterator[Diagnosis]:
    command = message.get("cmd")
    is_known_command = isinstance(command, str) and command in COMMANDS
    known_keys = ["cmd", *COMMANDS[str(command)]] if is_known_command else ["cmd"]
    absent_keys = [key for key in known_keys if key not in message]
    unknown_keys = [key for key in message if key not in known_keys][:_MOST_KEYS]
    meant = {key: _meant_field(key, absent_keys) for key in unknown_keys}

    misspelled = {key: field for key, field in meant.items() if field in missing}
    if misspelled:
        pairs = ", ".join(f"'{shorten(key)}' should be '{field}'" for key, field in misspelled.items())
        yield Diagnosis("misspelled-field", f"unknown field: {pairs}", topic=pairs)

    # Nobody can say which keys an unknown command should have.
    strays = [key for key in unknown_keys if key not in misspelled] if is_known_command else []
    still_missing = ", ".join(field for field in missing if field not in misspelled.values())
    if still_missing:
        instead = f" (the command has {', '.join(map(shorten, strays))} instead)" if strays else ""
        yield Diagnosis("missing-field", f"missing field: {still_missing}{instead}", topic=still_missing)
        return

    for key in strays:
        text = f"unknown field '{shorten(key)}' in {command}{_did_you_mean(meant[key])}"
        yield Diagnosis("unknown-field", text, topic=shorten(key))


def _meant_field(key: str, absent_keys: list[str]) -> str | None:
    if field := likely_meant(key, absent_keys):
        return field
    for field in absent_keys:
        if key in _OTHER_NAMES.get(field, ()):
            return field
    return None


def _diagnose_values(message: Message, problems: list[Problem]) -> Diagnosis:
    """The `problems` all break one rule."""
    first = problems[0]
    if first.rule == "vector-length" and _is_split_at_commas(message):
        values = shorten(str(message["values"]))
        return Diagnosis("decimal-comma", f"decimal commas have split each value in two: {values}", topic="values")

    text = "; ".join(problem.message for problem in problems) + _hint(first, message.get(first.field))
    # Each unknown name is a finding of its own.
    topic = text if first.rule in ("unknown-command", "unknown-sensor") else first.field
    return Diagnosis(first.rule, text, topic=topic)


def _is_split_at_commas(reading: Message) -> bool:
    """Whether the values are whole parts and decimals, as `[0,1,9,7,0,3]` is for 0.1, 9.7 and 0.3."""
    values = reading["values"]
    if len(values) != 2 * SENSORS[reading["type"]].axes:
        return False
    decimals = values[1::2]
    return all(type(value) is int for value in values) and min(decimals) >= 0


def _hint(problem: Problem, value: Any) -> str:
    if problem.rule == "unknown-command":
        if sensor := likely_meant(str(value), SENSORS):
            return f"""; did you mean "cmd": "sensor" with "type": "{sensor}"?"""
        return _did_you_mean(likely_meant(str(value), COMMANDS))
    if problem.rule == "unknown-sensor":
        return _did_you_mean(likely_meant(str(value), SENSORS))
    if problem.rule == "out-of-range" and problem.field == "bearing_deg":
        return "; take it modulo 360, or leave it out when it is unknown"
    if problem.rule == "out-of-range" and problem.field == "lat" and abs(value) <= _LARGEST_LONGITUDE:
        return "; are lat and lng swapped?"
    if isinstance(value, str) and problem.field != "values":
        return "; that is a string, so drop the quotes"
    return ""


def _did_you_mean(word: str | None) -> str:
    return f"; did you mean '{word}'?" if word else ""
