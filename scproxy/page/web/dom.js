// Building blocks for elements. Text only ever becomes a text node, so it cannot act as markup.

const TOAST_MS = 7000;
// Long enough for any browser to have begun the download.
const DOWNLOAD_MS = 60_000;

export const byId = (id) => document.getElementById(id);

/** Children that are false or empty are left out. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function setText(target, text) {
  if (target.textContent === text) return;
  // Changing the text node that is there spares the browser from building its boxes anew.
  if (target.firstChild && text) target.firstChild.data = text;
  else target.textContent = text;
}

/** Fills `parent` anew only when `key` differs from last time, so that focus and selection survive updates. */
export function rebuild(parent, key, makeChildren) {
  const signature = JSON.stringify(key);
  if (parent.signature === signature) return;
  parent.signature = signature;
  parent.replaceChildren(...makeChildren());
}

export function onSubmit(id, handle) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    handle();
  });
}

/** The terms and values of a description list, without those that have no value. */
export function definitions(pairs) {
  return pairs
    .filter(([, value]) => value)
    .flatMap(([term, value]) => [element("dt", {}, term), element("dd", {}, value)]);
}

/** Gives the user a file. */
export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content]));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
}

let toastTimer;

/** Shows a message for a while, or without one takes the last away. */
export function toast(message) {
  byId("toast").textContent = message;
  byId("toast").hidden = !message;
  clearTimeout(toastTimer);
  if (message) toastTimer = setTimeout(() => toast(), TOAST_MS);
}
