// The browser's own classes and functions, taken before the page can replace them.
//
// The files of this folder share one scope, so these names hide the page's globals from all of them. A page may well
// have a `Map` or a `reportError` of its own, and zone.js replaces `Promise`. Add here any global that you need.

const { Array, Boolean, Date, Intl, JSON, Map, Math, Number, Object, Proxy, Reflect, Set, String } = globalThis;
const { Temporal, URL, WeakMap, WeakSet, WebAssembly } = globalThis;
const { AbortController, AbortSignal, DOMException, ErrorEvent, Event, EventTarget, MessageChannel } = globalThis;
const { MessagePort, Performance, Response, Scheduler, WebSocket, Worker, XMLHttpRequest } = globalThis;
const { Blob, Cache, CacheStorage, FileReader, IDBDatabase, IDBFactory, StorageManager, SubtleCrypto } = globalThis;
const { Animation, AnimationEvent, AnimationPlaybackEvent, AnimationTimeline, TransitionEvent } = globalThis;
const { Document, Element, ServiceWorkerContainer } = globalThis;
const { Geolocation, GeolocationCoordinates, GeolocationPosition, GeolocationPositionError } = globalThis;
const { DeviceMotionEvent, DeviceOrientationEvent, Magnetometer, Sensor } = globalThis;
const { Navigator, Permissions, PermissionStatus, WakeLock, isSecureContext, navigator } = globalThis;
// This one is right also in a page that has replaced it before we came.
const Promise = (async () => {})().constructor;

// Turns a method into a function that takes its object first.
function unbound(method) {
  return (self, ...args) => Reflect.apply(method, self, args);
}

const real = {
  setTimeout: globalThis.setTimeout.bind(globalThis),
  clearTimeout: globalThis.clearTimeout.bind(globalThis),
  setInterval: globalThis.setInterval.bind(globalThis),
  requestAnimationFrame: globalThis.requestAnimationFrame?.bind(globalThis),
  cancelAnimationFrame: globalThis.cancelAnimationFrame?.bind(globalThis),
  now: globalThis.performance.now.bind(globalThis.performance),
  unixMs: Date.now,
  // biome-ignore lint/security/noGlobalEval: a timer may be given its code as text.
  evaluate: globalThis.eval,
  reportError: globalThis.reportError.bind(globalThis),
  listen: unbound(EventTarget.prototype.addEventListener),
  dispatch: unbound(EventTarget.prototype.dispatchEvent),
  // To a window, or from a worker to its parent.
  postMessage: unbound(globalThis.postMessage),
};
