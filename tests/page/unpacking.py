"""Takes a report apart as anyone who is sent one could, without the page's own code."""

import base64
import json
import re
import zlib

import numpy as np


def unpacked(report):
    """The content of a report, with each column as an array."""
    text = re.search(r'id="content">(.*?)<', report.read_text("utf-8"))[1]
    packet = base64.b64decode(text)
    split = 4 + int.from_bytes(packet[:4], "little")
    columns = zlib.decompress(packet[split:])

    def unpack(part):
        if "planes" in part:
            return _column(part, columns)
        return part.get("items", part)

    return json.loads(zlib.decompress(packet[4:split]), object_hook=unpack)


def _column(outline, columns):
    rows = outline["rows"]
    planes = outline["planes"]
    stored = np.frombuffer(columns, np.uint8, rows * planes, outline["offset"]).reshape(planes, rows)
    codes = (256 ** np.arange(planes)) @ stored
    steps = np.where(codes % 2, codes // 2, -(codes // 2))
    return np.where(codes == 0, np.nan, np.cumsum(steps) / outline["scale"])


def numbers_in(content):
    """Every number, also those within a text, with a point or a comma."""
    text = json.dumps(content, default=np.ndarray.tolist)
    return np.array([float(number.replace(",", ".")) for number in re.findall(r"\d+[.,]\d+", text)])
