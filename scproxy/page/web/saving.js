// Makes a report of a live page. It needs no server for that, so what is on the screen can always be kept.

import { pack } from "page/packets.js";
import { settings } from "page/settings.js";
import { state } from "page/state.js";

const untouchedPage = settings.live ? document.documentElement.cloneNode(true) : null;

function toBase64(blob) {
  const reader = new FileReader();
  reader.readAsDataURL(blob);
  return new Promise((resolve) => {
    reader.onload = () => resolve(reader.result.split(",")[1]);
  });
}

export async function reportText() {
  const page = untouchedPage.cloneNode(true);
  const saved = { ...settings, live: false, is_early: !state.run.ending, marked: state.marked };
  page.querySelector("#settings").textContent = JSON.stringify(saved).replaceAll("<", "\\u003c");
  page.querySelector("#content").textContent = await toBase64(await pack(state.content));
  const policy = page.querySelector("meta[http-equiv]");
  policy.content = policy.content.replace(/; connect-src .*/, "");
  return `<!doctype html>\n${page.outerHTML}`;
}
