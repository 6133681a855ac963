// Running the page's code and our own, so that each error goes to whoever made it.

// An error in the page's callback is the page's, and stops nothing of ours.
function callPage(callback, ...args) {
  try {
    callback?.(...args);
  } catch (error) {
    real.reportError(error);
  }
}

// Replaced by whoever can tell scproxy.
let reportOwnError = () => {};

// For work of ours that nobody awaits. An error in it fails the run.
async function inBackground(work) {
  try {
    await work();
  } catch (error) {
    reportOwnError(String(error?.stack ?? error));
  }
}

// A promise, with the function that resolves it.
function deferred() {
  let resolve;
  const promise = new Promise((given) => {
    resolve = given;
  });
  return { promise, resolve };
}

// Lets the page's promises and messages run. Unlike a timer, it takes no time.
const nextTask = (() => {
  const { port1, port2 } = new MessageChannel();
  const post = port2.postMessage.bind(port2);
  const resolvers = [];
  port1.onmessage = () => resolvers.shift()();
  return () =>
    new Promise((resolve) => {
      resolvers.push(resolve);
      post(null);
    });
})();

// Lets one piece of code sleep until another has news for it.
function createBell() {
  let wake;
  return {
    ring: () => wake?.(),

    async wait(realMs) {
      const { promise, resolve } = deferred();
      wake = resolve;
      const timer = real.setTimeout(resolve, realMs);
      await promise;
      real.clearTimeout(timer);
    },
  };
}

// Our messages travel among the app's own, under `key`, so that they keep their order. The app never sees them.
function onOwnMessage(target, key, act) {
  const listener = (event) => {
    const message = event.data?.[key];
    if (!message) return;
    event.stopImmediatePropagation();
    inBackground(() => act(message, event.source));
  };
  real.listen(target, "message", listener, true);
}
