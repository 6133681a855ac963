"""What packing.py packs, the page's own script unpacks, whole and change by change, and can pack again."""

import base64
import json
import math

import msgspec
import numpy as np

from scproxy.page.content import Content, Layer, ListedEvent, Samples
from scproxy.page.packing import pack
from tests.page.scripts import in_node

UNPACK_EACH = """
import { fromBase64, pack, unpack } from "page/packets.js";
const results = [];
let content;
for (const packet of given) {
  if (packet) content = await unpack(content, fromBase64(packet));
  results.push([content, await unpack(null, new Uint8Array(await (await pack(content)).arrayBuffer()))]);
}
give(results);
"""


def content(values, notes=(), layers=1):
    t = (np.arange(len(values)) - 150) / 50
    channels = {"barometer": Samples(t, np.zeros(len(t)), (values, None))} if len(values) else {}
    events = [ListedEvent(0, math.inf, "note", "notes", text) for text in notes]
    return Content("run", 0, len(t), (Layer("run", False, False, None, channels),) * layers, events, (), [], [])


def test_every_change_arrives_exactly():
    random = np.random.default_rng(1)
    contents, values = [], np.empty(0)
    for size, decimals in [(1, 0), (1e-3, 5), (180, 7)] * 40 + [(1e12, 2)] * 30:
        added = random.uniform(-size, size, random.integers(40)).round(decimals)
        added[random.random(len(added)) < random.choice([0, 0.2, 1])] = np.nan
        values = np.concatenate([values[: random.integers(len(values) + 1)].round(7 if size < 1e12 else 2), added])
        contents.append(content(values, random.choice(["a", "b"], random.integers(4)).tolist(), random.integers(3)))
    packets = [base64.b64encode(pack(new, old)).decode() for old, new in zip([None, *contents], contents, strict=False)]

    expected = [json.loads(msgspec.json.encode(each, enc_hook=np.ndarray.tolist)) for each in contents]
    assert in_node(UNPACK_EACH, packets) == [[each, each] for each in expected]


def test_a_change_costs_only_its_own_size():
    values = np.random.default_rng(2).normal(1000, 5, 100_000).round(3)
    before = content(values[:-10], ["a note"])
    assert len(pack(before)) > 100_000
    assert len(pack(content(values, ["a note"]), before)) < 500
    assert pack(content(values[:-10].copy(), ["a note"]), before) == b""
