// Ways to stand in for the browser's functions that leave their names, lengths and source text as they were.

// Taken before the page or a test can put a fake clock in their place.
const real = {
  setTimeout: setTimeout.bind(globalThis),
  clearTimeout: clearTimeout.bind(globalThis),
  setInterval: setInterval.bind(globalThis),
  now: performance.now.bind(performance),
  date: Date.now,
};

// `standIn` gets a function that calls the browser's own, the receiver and the arguments.
function standingIn(original, standIn) {
  return new Proxy(original, {
    apply: (_, self, args) => standIn((...given) => Reflect.apply(original, self, given), self, args),
  });
}

function patchMethod(holder, name, standIn) {
  if (typeof holder?.[name] === "function") holder[name] = standingIn(holder[name], standIn);
}

function patchAccessor(holder, name, kind, standIn) {
  const property = holder && Object.getOwnPropertyDescriptor(holder, name);
  if (property?.[kind]) Object.defineProperty(holder, name, { [kind]: standingIn(property[kind], standIn) });
}

// `construct` gets a function that makes the browser's own object, and the arguments.
function patchClass(name, construct, traps = {}) {
  const original = globalThis[name];
  if (!original) return;
  globalThis[name] = new Proxy(original, {
    construct: (_, args, type) => construct((...given) => Reflect.construct(original, given, type), args),
    ...traps,
  });
  original.prototype.constructor = globalThis[name];
}

// An error in the page's callback is the page's, and stops nothing of ours.
function callBack(callback, ...args) {
  try {
    return callback?.(...args);
  } catch (error) {
    reportError(error);
  }
}

// Lets the page's promises and messages run. Unlike a timer, it takes no time.
const nextTask = (() => {
  const { port1, port2 } = new MessageChannel();
  const post = port2.postMessage.bind(port2);
  const waiting = [];
  port1.onmessage = () => waiting.shift()();
  return () => new Promise((resolve) => post(waiting.push(resolve)));
})();

function policyAllows(feature) {
  return isSecureContext && (document.featurePolicy?.allowsFeature(feature) ?? true);
}
