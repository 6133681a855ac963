"""What packing.py packs, the page's own script unpacks, whole and change by change, and can pack again."""

import base64
import json
import math
from itertools import pairwise

import msgspec
import numpy as np

from scproxy.page.content import Content, DrawnLayer, ListedEvent, Samples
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
    events = [ListedEvent(t=0, end=math.inf, kind="note", lane="notes", title=text) for text in notes]
    layer = DrawnLayer("run", channels, end=None)
    return Content(title="run", start=0, end=len(t), reached=len(t), layers=(layer,) * layers, events=events)


def changing_contents(random):
    """Each keeps some of the values before it, and adds others of another size, with gaps."""
    values = np.empty(0)
    for size, decimals in [(1, 0), (1e-3, 5), (180, 7)] * 40 + [(1e12, 2)] * 30:
        added = random.uniform(-size, size, random.integers(40)).round(decimals)
        added[random.random(len(added)) < random.choice([0, 0.2, 1])] = np.nan
        kept = values[: random.integers(len(values) + 1)]
        values = np.concatenate([kept.round(7 if size < 1e12 else 2), added])
        notes = random.choice(["a", "b"], random.integers(4)).tolist()
        yield content(values, notes, layers=random.integers(3))


def test_every_change_arrives_exactly():
    contents = list(changing_contents(np.random.default_rng(1)))
    packets = [pack(new, old) for old, new in pairwise([None, *contents])]

    unpacked = in_node(UNPACK_EACH, [base64.b64encode(packet).decode() for packet in packets])

    expected = [json.loads(msgspec.json.encode(each, enc_hook=np.ndarray.tolist)) for each in contents]
    assert unpacked == [[each, each] for each in expected]


def test_a_change_costs_only_its_own_size():
    values = np.random.default_rng(2).normal(1000, 5, 100_000).round(3)
    before = content(values[:-10], ["a note"])
    assert len(pack(before)) > 100_000
    assert len(pack(content(values, ["a note"]), before)) < 500
    assert pack(content(values[:-10].copy(), ["a note"]), before) == b""
