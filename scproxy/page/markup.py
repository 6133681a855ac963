"""Puts the markup, the styles, the scripts and the content into one HTML document."""

import base64
import hashlib
import math
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

import orjson
from xstatic.pkg import leaflet

from scproxy.page.composing import report_content
from scproxy.page.content import REPLIES
from scproxy.page.exchanges import Result
from scproxy.page.kinds import KINDS
from scproxy.page.packing import pack
from scproxy.page.tiles import DEFAULT_TILES, TileServer
from scproxy.places import ANGLE_PART, PLACE
from scproxy.protocol.fields import CHANNELS, LOCATION, LOCATION_FIELDS, QUANTITIES, Field, channel_fields
from scproxy.sources.source import Source

_WEB = resources.files(__package__) / "web"
_LEAFLET = Path(leaflet.BASE_DIR)
# Where two have a rule for the same thing, the later wins.
_STYLES = ("theme.css", "controls.css", "frame.css", "desk.css", "map.css", "charts.css", "lists.css")
# A tenth of a metre.
_DEGREE_DECIMALS = 6


def render(sources: list[Source], tiles: str | None) -> bytes:
    """A report on one source, or on two side by side. `tiles` names a tile server other than the default."""
    tile_server = TileServer.at(tiles)
    return document(tile_server, pack(report_content(sources)))


def document(tiles: TileServer, packet: bytes = b"", *, live_at: str | None = None) -> bytes:
    """A report that holds `packet`, or a live page that gets its packets from the host `live_at`."""
    settings = _settings(tiles, is_live=live_at is not None)
    # No text in the content can know its own hash, and equal reports stay equal.
    nonce = hashlib.sha256(orjson.dumps(settings) + packet).hexdigest()
    sheets = [_LEAFLET / "leaflet.css", *(_WEB / name for name in _STYLES)]
    leaflet_script, _, _ = (_LEAFLET / "leaflet.js").read_text("utf-8").partition("//# sourceMappingURL")
    page = Template((_WEB / "page.html").read_text("utf-8")).substitute(
        policy=_security_policy(nonce, tiles, live_at),
        nonce=nonce,
        styles="".join(sheet.read_text("utf-8") for sheet in sheets),
        settings=_json(settings),
        content=base64.b64encode(packet).decode(),
        leaflet=leaflet_script,
        modules=_json({"imports": _modules()}),
    )
    return page.encode()


def _security_policy(nonce: str, tiles: TileServer, live_at: str | None) -> str:
    rules = [
        "default-src 'none'",
        f"script-src 'nonce-{nonce}'",
        "style-src 'unsafe-inline'",
        f"img-src data: {tiles.allowed}",
        "base-uri 'none'",
    ]
    if live_at:
        rules.append(f"connect-src http://{live_at} ws://{live_at}")
    return "; ".join(rules)


def _modules() -> dict[str, str]:
    """An import map lets the scripts stay separate modules within one file."""
    modules = {}
    for name in sorted(file.name for file in _WEB.iterdir() if file.name.endswith(".js")):
        script = base64.b64encode((_WEB / name).read_bytes()).decode()
        modules[f"page/{name}"] = f"data:text/javascript;base64,{script}"
    return modules


def _json(value: Any) -> str:
    """Safe within a script element."""
    return orjson.dumps(value).decode().replace("<", "\\u003c")


def _settings(tiles: TileServer, *, is_live: bool) -> dict[str, Any]:
    results = [
        {"name": each.name.lower().replace("_", " "), "look": each.look, "has_original": each is Result.CHANGED}
        for each in Result
    ]
    return {
        "live": is_live,
        "tiles": {"url": tiles.url, "host": tiles.host, "is_default": tiles.url == DEFAULT_TILES},
        "channels": CHANNELS,
        "results": results,
        "kinds": {name: {"plural": kind.plural, "look": kind.look} for name, kind in KINDS.items()},
        "fields": _charted_fields(),
        "place_patterns": {"place": PLACE, "angle_part": ANGLE_PART},
    }


def _charted_fields() -> list[dict[str, Any]]:
    charts = [
        _chart("latitude", LOCATION, LOCATION_FIELDS["lat"], column=0, decimals=_DEGREE_DECIMALS),
        _chart("longitude", LOCATION, LOCATION_FIELDS["lng"], column=1, decimals=_DEGREE_DECIMALS),
    ]
    for name, quantity in QUANTITIES.items():
        if name == "position":
            continue
        for axis, column in zip("xyz", quantity.columns, strict=False):
            field = channel_fields(quantity.channel)[column]
            # A hundredth of what counts as a difference.
            decimals = 0 if field.integer else 2 - math.floor(math.log10(quantity.tolerance))
            chart_name = f"{name} {axis}" if len(quantity.columns) > 1 else name
            charts.append(_chart(chart_name, quantity.channel, field, column=column, decimals=decimals))
    reply_time = _chart("reply time", REPLIES, Field("ms"), column=0, decimals=3)
    return [*charts, reply_time | {"from_zero": True, "dots": True}]


def _chart(name: str, channel: str, field: Field, *, column: int, decimals: int) -> dict[str, Any]:
    return {"name": name, "channel": channel, "column": column, "decimals": decimals, **field._asdict()}
