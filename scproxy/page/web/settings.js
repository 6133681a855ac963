// What markup.py tells the scripts, and the choices that a live page keeps through a reload.

import { byId } from "page/dom.js";

export const settings = JSON.parse(byId("settings").textContent);

/** A report remembers nothing, since a browser may deny a file any storage. */
export function remembered(name) {
  return settings.live ? JSON.parse(sessionStorage.getItem(name)) : null;
}

export function remember(name, value) {
  if (settings.live) sessionStorage.setItem(name, JSON.stringify(value));
}

export function locationField(name) {
  return settings.fields.find((field) => field.channel === "location" && field.name === name);
}

/** Which of the theme's colours and icons an event has. */
export const lookOf = (event) => settings.kinds[event.kind].look;
