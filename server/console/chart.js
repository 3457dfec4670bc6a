// Messages a second, over the last minutes.

import { duration } from "./units.js";

/** @typedef {{stepSeconds: number, steps: number[][]}} Series */

const HEIGHT = 170;
const [LEFT, TOP, BOTTOM] = [44, 8, 20];
const FEWEST_STEPS = 30;
/** The class of each of a step's counts. */
const LINES = ["warm", "out", "cold"];
const SHORT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...(Node | string)} children */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** @param {Series} series @param {number} width */
export function chart({ stepSeconds, steps }, width) {
  const span = Math.max(steps.length, FEWEST_STEPS) - 1;
  const peak = Math.max(1, ...steps.flat().map((count) => count / stepSeconds));
  const unit = 10 ** Math.floor(Math.log10(peak));
  const top = Math.ceil(peak / unit) * unit;
  /** @param {number} index */
  const x = (index) => width - ((width - LEFT) * (steps.length - 1 - index)) / span;
  /** @param {number} rate */
  const y = (rate) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - rate / top);

  const grid = [0, top / 2, top].flatMap((rate) => [
    shape("line", { x1: LEFT, x2: width, y1: y(rate), y2: y(rate) }),
    shape("text", { x: LEFT - 6, y: y(rate) + 4, "text-anchor": "end" }, SHORT.format(rate)),
  ]);
  const lines = LINES.map((name, which) => {
    const points = steps.map((counts, index) => `${x(index)},${y(counts[which] / stepSeconds)}`);
    return shape("polyline", { class: name, points: points.join(" ") });
  });
  const times = [
    shape("text", { x: LEFT, y: HEIGHT - 4 }, `${duration((span + 1) * stepSeconds)} ago`),
    shape("text", { x: width, y: HEIGHT - 4, "text-anchor": "end" }, "now"),
  ];
  const label = `Messages a second, at most ${SHORT.format(peak)}`;
  return [shape("svg", { role: "img", "aria-label": label }, ...grid, ...lines, ...times)];
}
