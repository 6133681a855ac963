// Line icons on a grid of 16 by 16.

const SVG = "http://www.w3.org/2000/svg";
const PATHS = {
  play: "M5 3v10l8-5z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  back: "M4 3.5v9M12 3.5 6.5 8l5.5 4.5z",
  forward: "M12 3.5v9M4 3.5 9.5 8 4 12.5z",
  plus: "M3 8h10M8 3v10",
  minus: "M3 8h10",
  whole: "M2 4v8M14 4v8M4.5 8h7M6.5 6l-2 2 2 2M9.5 6l2 2-2 2",
  up: "M4 10l4-4 4 4",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  map: "M2 4v9.5L6 12l4 1.5 4-1.5V2.5L10 4 6 2.5zM6 2.5V12M10 4v9.5",
  download: "M8 2.5v8M4.5 7 8 10.5 11.5 7M3 13.5h10",
  undo: "M5.5 3 2.5 6l3 3M2.5 6h7a3.5 3.5 0 0 1 0 7H7",
  mark: "M8 3.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M8 1.5v3M8 11.5v3M1.5 8h3M11.5 8h3M8 8v.1",
  help: "M5.5 5.5a2.5 2.5 0 1 1 3.6 2.3C8.4 8.2 8 8.7 8 9.7M8 12.8v.1",
  note: "M3 13l.7-3L11 2.7 13.3 5 6 12.3z",
  loss: "M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11M4.2 4.2l7.6 7.6",
  fault: "M9 2 4 9h4l-1 5 5-7H8z",
  error: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  warning: "M8 3.5V9M8 12.3v.1",
  seek: "M3 4l4 4-4 4M9 4l4 4-4 4",
  difference: "M8 3l5 9.5H3z",
  log: "M3 4l4 4-4 4M8.5 12H13",
};

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  const path = document.createElementNS(SVG, "path");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.ariaHidden = "true";
  path.setAttribute("d", PATHS[name]);
  svg.append(path);
  return svg;
}

export function setIcon(button, name) {
  if (button.dataset.icon === name) return;
  button.dataset.icon = name;
  button.firstChild.replaceWith(icon(name));
}

for (const button of document.querySelectorAll("[data-icon]")) button.prepend(icon(button.dataset.icon));
