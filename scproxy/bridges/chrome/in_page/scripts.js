// Has time wait for the scripts and styles that a page loads late, as with `import()`.
//
// A page cannot see an `import()` begin. scproxy can, and tells us, but by then a run at full speed is far ahead. So
// wherever a load may have begun, we wait for a round trip to scproxy, whose word of it then comes first.

function createScriptLoads(link, waiting, addresses) {
  const IMPORT = /\bimport\s*\(/;
  const loads = new Map();
  const toldUrls = new Set();
  const knownElements = new WeakSet();
  // Some script of the page has `import(` in it, so any of its callbacks may begin a load.
  let canImport = false;
  // Something has happened that often begins one.
  let isUnsure = false;
  let checkedAt = 0;

  function lookAtElements() {
    const { scripts } = document;
    for (let index = 0; index < scripts.length; index++) {
      const script = scripts[index];
      if (knownElements.has(script)) continue;
      // The parser may not have reached the end of its text.
      if (document.readyState !== "loading") knownElements.add(script);
      isUnsure = true;
      canImport ||= IMPORT.test(script.text);
    }
  }

  // It loaded before scproxy was watching, so it may have anything in it.
  function isUnsearched(script) {
    if (script.src) return !toldUrls.has(script.src);
    return script.type === "module" && !toldUrls.size;
  }

  return {
    watch() {
      waiting.unseen = {
        isUnsure: () => isUnsure,

        areLikely() {
          lookAtElements();
          // To begin a load takes longer than one step of the browser's stopwatch, a tenth of a millisecond.
          const hadTimeToImport = real.now() > checkedAt;
          checkedAt = real.now();
          return link.isAttached && (isUnsure || (canImport && hadTimeToImport));
        },

        async learn() {
          isUnsure = false;
          await link.roundTrip();
          canImport ||= Array.from(document.scripts).some(isUnsearched);
          checkedAt = real.now();
        },
      };
    },

    expectAny() {
      isUnsure = true;
    },

    // What scproxy tells us. A load that has no `url` has ended.
    hear({ id, url, hasImport }) {
      canImport ||= hasImport;
      isUnsure = true;
      loads.get(id)?.arrived();
      loads.delete(id);
      if (!url) return;
      toldUrls.add(url);
      loads.set(id, waiting.begin(addresses.peerOf(url)));
    },

    detach() {
      for (const load of loads.values()) load.dropped();
      loads.clear();
    },
  };
}
