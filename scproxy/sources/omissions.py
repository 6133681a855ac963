"""The reasons why an output lacks something that its source holds."""

from enum import StrEnum

from scproxy.text import count


class Omission(StrEnum):
    """The values are the keys of `left_out`."""

    REFUSED = "refused command"
    UNFINISHED = "command without a newline"
    TOO_LONG = "oversized line"
    DROPPED = "dropped command"
    INVALID = "invalid command"
    SUPERSEDED = "superseded command"
    WIFI = "wifi command"
    CELL = "cell command"
    SENSOR_ACCURACY = "sensor accuracy value"
    UNKNOWN_FIELD = "unknown field"
    READING = "sensor reading"
    SATELLITES = "satellite count"
    ALTITUDE = "altitude"
    SPEED = "stated speed"
    BEARING = "stated bearing"
    EXPECT = "expect block"
    APP_LOG = "app log message"

    def counted(self, number: int) -> str:
        if self is Omission.UNFINISHED:
            return count(number, self.value, "commands without a newline")
        return count(number, self.value)
