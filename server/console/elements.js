// Builds the page from nodes alone, so that whatever a name or a message holds stays text.

/** @typedef {Node | string} Child */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} tag @param {{data?: Record<string, string>} & Record<string, unknown>} properties @param {...Child} children */
export function element(tag, { data, ...properties }, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  Object.assign(made.dataset, data);
  made.append(...children);
  return made;
}

/** @param {...Child} text */
export const quiet = (...text) => element("p", { className: "quiet" }, ...text);

/** @param {unknown} cause */
export const problem = (cause) =>
  element("p", { className: "problem" }, cause instanceof Error ? cause.message : String(cause));

/** A null is set apart from any text, "NULL" and the empty one too. @param {string[]} headings @param {(Child | null)[][]} rows */
export function table(headings, rows) {
  /** @param {Child | null} content */
  const cell = (content) => element("td", {}, content ?? element("i", { className: "null" }, "NULL"));
  const head = element("tr", {}, ...headings.map((text) => element("th", { scope: "col" }, text)));
  return element("table", {}, ...(headings.length ? [head] : []), ...rows.map((cells) => element("tr", {}, ...cells.map(cell))));
}

/** @param {string} tier @param {number} share */
export function bar(tier, share) {
  const filled = element("div", { className: tier });
  filled.style.width = `${100 * share}%`;
  return element("div", { className: "tier" }, filled);
}

/**
 * Nodes are changed in place and outlive their drawing, so a part listens for all its buttons.
 * @param {string} id @param {(button: HTMLButtonElement) => void} act
 */
export function onButton(id, act) {
  byId(id).addEventListener("click", ({ target }) => {
    const button = /** @type {Element} */ (target).closest("button");
    if (button) act(button);
  });
}

/** Returns what the button that asked is to say. @param {Element} text */
export async function copyText(text) {
  getSelection()?.selectAllChildren(text);
  try {
    await navigator.clipboard.writeText(text.textContent ?? "");
    return "Copied";
  } catch {
    // A page that has come by plain HTTP from another host has no clipboard.
    return "Selected: press Ctrl+C";
  }
}
