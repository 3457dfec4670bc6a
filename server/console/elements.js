// Builds the page from nodes alone, so that whatever a name or a message holds stays text.

/** @typedef {Node | string} Child */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} tag @param {object} properties @param {...Child} children */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {...Child} text */
export const quiet = (...text) => element("p", { className: "quiet" }, ...text);

/** @param {unknown} cause */
export const problem = (cause) =>
  element("p", { className: "problem" }, cause instanceof Error ? cause.message : String(cause));

/** @param {string[]} headings @param {Child[][]} rows */
export function table(headings, rows) {
  /** @param {string} tag @param {Child[]} cells */
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const head = headings.length ? [row("th", headings)] : [];
  return element("table", {}, ...head, ...rows.map((cells) => row("td", cells)));
}

/** @type {Map<string, string>} */
const shown = new Map();

/**
 * Draws a part only if its data has changed, which keeps a selection and what is unfolded.
 * @template T @param {string} id @param {T} data @param {(data: T) => Child[]} draw
 */
export function show(id, data, draw) {
  const text = JSON.stringify(data);
  if (shown.get(id) === text) return;
  shown.set(id, text);
  byId(id).replaceChildren(...draw(data));
}

/** @param {number} number */
export const count = (number) => number.toLocaleString("en-US");

/** @param {number | null} size */
export function bytes(size) {
  if (size === null) return "–";
  const power = Math.min(4, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  return `${(size / 1024 ** power).toFixed(power && 1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  /** @type {[number, string][]} */
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [1, "s"];
  return `${Number((seconds / size).toFixed(size === 1 ? 3 : 1))} ${unit}`;
}
