// The browser tells scproxy of console messages and uncaught errors, but not where in the run they came.
// So just before each, the document says how far it has played.

function markLogWithProgress(link) {
  const PRINTING = ["assert", "count", "debug", "dir", "error", "group", "info", "log", "table", "trace", "warn"];
  for (const name of PRINTING) {
    patchMethod(globalThis.console, name, (original, _, args) => {
      link.markEntry();
      return original(...args);
    });
  }
  link.forEachDocument(() => {
    real.listen(globalThis, "error", link.markEntry, true);
    real.listen(globalThis, "unhandledrejection", link.markEntry, true);
  });
}
