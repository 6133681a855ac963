// The packets of packing.py: the whole content, or what changed in it. They are written here only to save a report.

const LENGTH_BYTES = 4;
const ABSENT = 0;

// For each column, a power of ten that makes its values whole.
const scales = new WeakMap();

async function through(transform, parts) {
  const stream = new Blob(parts).stream().pipeThrough(transform);
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

const inflate = (bytes) => through(new DecompressionStream("deflate"), [bytes]);
const deflate = (parts) => through(new CompressionStream("deflate"), parts);

function unpackColumn(old, { keep, rows, scale, offset, planes }, bytes) {
  const values = new Float64Array(keep + rows);
  if (keep > 0) values.set(old.subarray(0, keep));
  scales.set(values, keep > 0 ? Math.max(scale, scales.get(old)) : scale);
  let total = 0;
  for (let row = 0; row < rows; row++) {
    let code = 0;
    for (let plane = planes - 1; plane >= 0; plane--) code = code * 256 + bytes[offset + plane * rows + row];
    if (code === ABSENT) {
      values[keep + row] = NaN;
    } else {
      // A code can be too large for the bitwise operators, but its lowest byte is not.
      const isOdd = bytes[offset + row] & 1;
      total += isOdd ? (code - 1) / 2 : -code / 2;
      values[keep + row] = total / scale;
    }
  }
  return values;
}

function merge(old, change, bytes) {
  if (change === null || typeof change !== "object") return change;
  if (Array.isArray(change)) return change.map((part, index) => merge(old?.[index], part, bytes));
  if ("same" in change) return old;
  if ("planes" in change) return unpackColumn(old, change, bytes);
  if ("items" in change) return (old ?? []).slice(0, change.keep).concat(change.items);
  const merged = Object.entries(change).map(([key, part]) => [key, merge(old?.[key], part, bytes)]);
  return Object.fromEntries(merged);
}

/** The content after a packet. Columns and lists that did not change stay the same objects. */
export async function unpack(old, packet) {
  const split = LENGTH_BYTES + new DataView(packet.buffer).getUint32(0, true);
  const outline = inflate(packet.subarray(LENGTH_BYTES, split));
  const columns = inflate(packet.subarray(split));
  const change = JSON.parse(new TextDecoder().decode(await outline));
  return merge(old, change, await columns);
}

function packColumn(values, offset) {
  const scale = scales.get(values);
  const rows = values.length;
  const codes = new Float64Array(rows);
  let total = 0;
  let largest = 1;
  for (let row = 0; row < rows; row++) {
    if (Number.isNaN(values[row])) continue;
    const step = Math.round(values[row] * scale) - total;
    total += step;
    codes[row] = step < 0 ? -2 * step : 2 * step + 1;
    largest = Math.max(largest, codes[row]);
  }
  const planes = Math.floor(Math.log2(largest) / 8) + 1;
  const bytes = new Uint8Array(planes * rows);
  for (let plane = 0; plane < planes; plane++) {
    // An array of bytes keeps the lowest byte of whatever it is given.
    for (let row = 0; row < rows; row++) bytes[plane * rows + row] = codes[row] / 256 ** plane;
  }
  return { bytes, outline: { keep: 0, rows, scale, offset, planes } };
}

/** Content that was unpacked, as one packet again. */
export async function pack(content) {
  const columns = [];
  let offset = 0;
  const text = JSON.stringify(content, (_, value) => {
    if (!scales.has(value)) return value;
    const { bytes, outline } = packColumn(value, offset);
    columns.push(bytes);
    offset += bytes.length;
    return outline;
  });
  const outline = await deflate([text]);
  return new Blob([new Uint32Array([outline.length]), outline, await deflate(columns)]);
}

export function fromBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const letters = atob(text);
  return new Uint8Array(letters.length).map((_, index) => letters.charCodeAt(index));
}
