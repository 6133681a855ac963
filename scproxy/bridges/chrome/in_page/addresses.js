// Tells which requests go to the same address, and remembers which addresses are too slow to wait for.
//
// An address is a URL without the values that change with every request, such as a time or a cursor. Which those are
// shows only from the requests so far: in `/api?op=poll&t=17`, `op` stays and `t` does not.

function createAddresses(onOutOfStep) {
  const ANY = "*";
  // A place in a URL that has had more values than this holds data, and not the name of an operation.
  const FEW_VALUES = 8;
  const REMEMBERED_VALUES = 64;
  // An address that has been too slow at so many moments, as a long poll's is, gets only the short patience.
  const MOST_MISSES = 3;
  // A reply that we did not wait for, but that came within this time, shows that the address is quick again.
  const QUICK_REPLY_MS = 500;
  const WORD = /^[a-z_-]{0,24}$/;
  const SECRET_NAME = /key|token|secret|auth|pass|sig|session|code|user|name/i;
  const valuesByPlace = new Map();
  const peers = new Map();

  function isChanging(value, earlier) {
    const hasMany = earlier.size > FEW_VALUES;
    if (earlier.has(value)) return hasMany && /\d/.test(value);
    return WORD.test(value) ? hasMany : earlier.size > 0;
  }

  // The value, or ANY if it is one that changes.
  function steadyValue(place, value) {
    if (!valuesByPlace.has(place)) valuesByPlace.set(place, new Set());
    const earlier = valuesByPlace.get(place);
    const steady = isChanging(value, earlier) ? ANY : value;
    earlier.delete(value);
    earlier.add(value);
    if (earlier.size > REMEMBERED_VALUES) earlier.delete(earlier.values().next().value);
    return steady;
  }

  function parse(given) {
    try {
      return new URL(given, globalThis.document?.baseURI ?? globalThis.location.href);
    } catch {
      return new URL("invalid:");
    }
  }

  // Its `key` tells it from others. Its `name` is for people, and leaves out what may be a secret or a position.
  function addressOf(given) {
    const url = parse(given);
    if (!url.host && url.protocol !== "file:") return { key: url.protocol, name: url.protocol };
    const site = `${url.protocol}//${url.host}`;
    const segments = url.pathname.split("/");
    const isValue = (segment) => /\d/.test(segment) && !/\.(m?[jt]sx?|css)$/.test(segment);
    const pattern = site + segments.map((segment) => (isValue(segment) ? ANY : segment)).join("/");
    const path = segments.map((segment, index) =>
      isValue(segment) ? steadyValue(`${pattern} ${index}`, segment) : segment,
    );
    const query = [...url.searchParams].map(([name, value]) => {
      if (value === "") return ["", steadyValue(`${pattern}?`, name)]; // As in `/poll?1700000000`.
      return [`${name}=`, steadyValue(`${pattern}?${name}`, value)];
    });
    const shown = query.map(([name, value]) => [name, WORD.test(value) && !SECRET_NAME.test(name) ? value : ANY]);
    const written = (pairs) => {
      const search = pairs.map((pair) => pair.join("")).join("&");
      return site + path.join("/") + (search && `?${search}`);
    };
    return { key: written(query), name: written(shown) };
  }

  function createPeer(name, fullPatienceMs) {
    let misses = 0;
    let isAskedWithoutEnd = false;

    function forgiveOne() {
      misses = Math.max(misses - 1, 0);
    }

    return {
      patienceMs: () => (misses < MOST_MISSES ? fullPatienceMs : SHORT_PATIENCE_MS),
      onAnswered: forgiveOne,

      onMissed({ count, hadAnswered }) {
        misses = Math.min(misses + 1, MOST_MISSES);
        isAskedWithoutEnd ||= hadAnswered;
        onOutOfStep("request", name, count);
      },

      onLateReply(realMs) {
        if (realMs < QUICK_REPLY_MS && !isAskedWithoutEnd) forgiveOne();
      },
    };
  }

  function peerAt({ key, name }) {
    if (!peers.has(key)) peers.set(key, createPeer(name, FULL_PATIENCE_MS));
    return peers.get(key);
  }

  return {
    addressOf,
    createPeer,
    peerAt,
    // Call it once for each request, since it learns from each.
    peerOf: (url) => peerAt(addressOf(url)),
    // For a part of the browser, which has no URL.
    peerNamed: (name) => peerAt({ key: name, name }),
  };
}
