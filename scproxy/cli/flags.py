"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from scproxy import units
from scproxy.errors import InputError
from scproxy.places import parse_place
from scproxy.protocol.fields import AGENT_PORT

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Parsed(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """A value that one of the project's own parsers reads."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not isinstance(value, str):  # A default, which is parsed already.
            return value
        try:
            return self._parse(value)
        except InputError as error:
            option = param.opts[-1] if param else self.name
            raise InputError(f"{option}: {error}") from None


def _tolerance(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    try:
        return name or "position", float(value)
    except ValueError:
        raise InputError(f"'{text}' is not a tolerance such as 5 or speed=0.2") from None


def _pairs_option(*names: str, form: str, example: str, help: str) -> Decorator:
    """A repeatable `NAME=VALUE`, as a dict."""

    def pair(text: str) -> tuple[str, str]:
        name, _, value = text.partition("=")
        if not name or not value:
            raise InputError(f"'{text}' is not {form}, such as {example}")
        return name, value

    def gather(_ctx: click.Context, _param: click.Parameter, pairs: list[tuple[str, str]]) -> dict[str, str]:
        values: dict[str, str] = {}
        for name, value in pairs:
            if values.setdefault(name, value) != value:
                raise InputError(f"{names[0]} gives {name} two values; keep one")
        return values

    return click.option(*names, type=Parsed(form, pair), multiple=True, callback=gather, help=help)


PATH = click.Path(path_type=Path, readable=False)
TIME = Parsed("TIME", units.parse_time)
MOMENT = Parsed("TIME|NOTE", units.time_or_note)
STRETCH = Parsed("A..B", units.parse_stretch)
SPEED = Parsed("SPEED", units.parse_ground_speed)
PLACE = Parsed("LAT,LNG", parse_place)

force_option = click.option("--force", is_flag=True, help="Overwrite the output if it exists.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
tolerance_option = click.option(
    "--tolerance",
    type=Parsed("[FIELD=]VALUE", _tolerance),
    multiple=True,
    callback=lambda _ctx, _param, pairs: dict(pairs),
    help="Largest error allowed; repeatable. A bare number is metres of position, and all=0 is lossless.",
)
only_option = click.option("--only", metavar="FIELD,...", help="Only these fields, such as position,speed or sensors.")
ignore_option = click.option("--ignore", metavar="RULE", multiple=True, help="Silence a lint rule; repeatable.")
xcode_option = click.option("--xcode", is_flag=True, help="Write GPX as the timed waypoints that Xcode plays.")
tiles_option = click.option("--tiles", metavar="URL", help="Street-map tiles, such as https://host/{z}/{x}/{y}.png.")
ui_option = click.option("--ui", is_flag=True, help="Watch and steer the run in a browser.")
app_log_option = click.option("--app-log", is_flag=True, help="Record a page's console messages and uncaught errors.")
control_option = click.option("--control", metavar="ADDR", help="Take `scproxy ctl` commands on this loopback port.")


def to_option(*, several: bool) -> Decorator:
    def the_only_one(_ctx: click.Context, _param: click.Parameter, targets: tuple[str, ...]) -> str:
        if len(targets) > 1:
            raise InputError("--to is given more than once, and only replay can send to several targets")
        return targets[0]

    def all_of_them(_ctx: click.Context, _param: click.Parameter, targets: tuple[str, ...]) -> list[str]:
        return list(targets)

    kinds = (
        "An agent's ADDR, sim, chrome[=URL|ADDR], nmea[=ADDR], emulator[=PORT], android[=SERIAL], "
        "android-app[=SERIAL], ios-simulator[=UDID] or appium=SESSION_URL"
    )
    return click.option(
        "--to",
        metavar="TARGET",
        multiple=True,
        default=[str(AGENT_PORT)],
        show_default=True,
        callback=all_of_them if several else the_only_one,
        help=f"{kinds}; repeatable." if several else f"{kinds}.",
    )


def listen_option(port: int) -> Decorator:
    help = "PORT or HOST:PORT; port 0 picks a free one."
    return click.option("--listen", metavar="ADDR", default=str(port), show_default=True, help=help)


def output_option(help: str, *, required: bool = True) -> Decorator:
    return click.option("-o", "--output", type=PATH, metavar="FILE", required=required, help=help)


def _bundle(parameter: str, *options: Decorator) -> Decorator:
    """Add `options` to a command, which gets their values as one dict of API keywords."""

    def add_options(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    # click works out an option's keyword only once the option is on a command.
    sample: click.Command = add_options(click.Command(parameter))
    keywords = [str(option.name) for option in sample.params]

    def decorate(command: Callable[..., Any]) -> Any:
        @functools.wraps(command)
        def bundled(**values: Any) -> Any:
            bundle = {keyword: values.pop(keyword) for keyword in keywords}
            values[parameter] = bundle
            return command(**values)

        return add_options(bundled)

    return decorate


# Gives a command `read`, the keywords of `scproxy.load`.
read_options = _bundle(
    "read",
    click.option("--start", type=MOMENT, help="Begin at this time or note of the source."),
    click.option("--end", type=MOMENT, help="Stop at this time or note of the source."),
    click.option(
        "--cut", type=STRETCH, multiple=True, help="Leave out what is between two times or notes; repeatable."
    ),
    click.option("--max-stop", type=TIME, help="Shorten each longer stop to this time."),
    click.option("--reverse", is_flag=True, help="Play the journey backwards."),
    click.option("--hold-after", type=TIME, help="In a recording, a longer gap is a hold and a step, not a glide."),
    click.option("--loss-after", type=TIME, help="In a field trace, a longer gap is a signal loss."),
    click.option("--ground-speed", type=SPEED, help="Pace for a route, or a trace without times, such as 50km/h."),
    click.option("--smooth", is_flag=True, help="Drive a route, or a track under --ground-speed, as a car would."),
    click.option("--original", is_flag=True, help="In a recording, take what the client sent, before any fault."),
    click.option("--format", metavar="NAME", help="Read the source as this format, such as gpx, nmea or csv."),
    _pairs_option(
        "--column",
        "columns",
        form="FIELD=HEADER|NUMBER",
        example="lat=GPS_Y or lat=2",
        help="In a table, the column that holds a field; repeatable.",
    ),
    _pairs_option(
        "--where",
        form="HEADER=VALUE",
        example="trip=7",
        help="In a table, only the rows with this value; repeatable. Among a file's alternatives, line=2.",
    ),
    click.option("--move-to", type=PLACE, help="Move the source so that it starts here."),
    click.option("--derive-motion", is_flag=True, help="Fill in missing speed and bearing from the track."),
    click.option("--derive-sensors", is_flag=True, help="Fill in missing sensors with what a phone would feel."),
)

# Gives a command `faults`, the keywords of `scproxy.Faults`.
fault_options = _bundle(
    "faults",
    click.option("--noise", type=float, metavar="METRES", help="Gaussian position noise: σ on each horizontal axis."),
    click.option("--drop", type=float, metavar="PROBABILITY", help="Share of fixes to drop, 0 to 1."),
    click.option(
        "--faults",
        "plan",
        metavar="PLAN|PRESET",
        multiple=True,
        help="A fault plan, or a preset from `scproxy faults`; repeatable.",
    ),
    click.option("--seed", type=int, metavar="N", help="Repeat the random draws of an earlier run."),
)
