// Building blocks for drawing on a canvas.

const DOT_RADIUS = 2.2;
const DIAMOND_RADIUS = 4;

/** One of the theme's colours, as a canvas needs it. */
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

const inDevicePixels = (size) => Math.round(size * devicePixelRatio);

export function fitsItsBox(canvas) {
  return canvas.width === inDevicePixels(canvas.clientWidth) && canvas.height === inDevicePixels(canvas.clientHeight);
}

/** Clears a canvas, and returns a pen that draws in CSS pixels. */
export function freshCanvas(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = inDevicePixels(width);
  canvas.height = inDevicePixels(height);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `10.5px ${getComputedStyle(canvas).fontFamily}`;
  pen.lineJoin = "round";
  pen.textBaseline = "middle";
  return { pen, width, height };
}

/** Small text with a rim of the background's colour, which keeps it readable over a line. */
export function label(pen, text, x, y, background = "panel") {
  pen.strokeStyle = colour(background);
  pen.fillStyle = colour("muted");
  pen.lineWidth = 3;
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

/** Adds a sample's dot, or a keyframe's diamond, to the path. */
export function sampleShape(pen, x, y, isKeyframe) {
  if (isKeyframe) {
    pen.moveTo(x + DIAMOND_RADIUS, y);
    pen.lineTo(x, y + DIAMOND_RADIUS);
    pen.lineTo(x - DIAMOND_RADIUS, y);
    pen.lineTo(x, y - DIAMOND_RADIUS);
    pen.closePath();
  } else {
    pen.moveTo(x + DOT_RADIUS, y);
    pen.arc(x, y, DOT_RADIUS, 0, 2 * Math.PI);
  }
}
