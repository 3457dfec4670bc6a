// Changes the page in place. A node that stays keeps its focus, its selection and a click that is under way.

import { byId } from "./elements.js";

/** A row with `data-key` is followed through a change of order. @param {Node} node */
const keyOf = (node) => (node instanceof HTMLElement ? node.dataset.key : undefined);

/** @param {Element} shown @param {Element} wanted */
function copyAttributes(shown, wanted) {
  for (const name of new Set([...shown.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    // Whether a part is unfolded is the user's choice.
    if (name === "open" || value === shown.getAttribute(name)) continue;
    // The page's content security policy refuses a style that is set as an attribute.
    if (name === "style") /** @type {HTMLElement} */ (shown).style.cssText = value ?? "";
    else if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
}

/** Returns `shown` if it can be made like `wanted`. @param {Node | undefined} shown @param {Node} wanted */
function updated(shown, wanted) {
  if (shown?.nodeName !== wanted.nodeName) return wanted;
  if (shown instanceof Element && wanted instanceof Element) {
    copyAttributes(shown, wanted);
    updateChildren(shown, [...wanted.childNodes]);
  } else if (shown.nodeValue !== wanted.nodeValue) {
    shown.nodeValue = wanted.nodeValue;
  }
  return shown;
}

/** @param {Element} parent @param {Node[]} wanted */
function updateChildren(parent, wanted) {
  const shown = [...parent.childNodes];
  const byKey = new Map(shown.map((node) => [keyOf(node), node]));
  const unkeyed = shown.filter((node) => keyOf(node) === undefined);
  const children = wanted.map((node) => updated(keyOf(node) === undefined ? unkeyed.shift() : byKey.get(keyOf(node)), node));
  const kept = new Set(children);
  shown.filter((node) => !kept.has(node)).forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

/** @param {string} id @param {(Node | string)[]} children */
export function show(id, children) {
  const focused = document.activeElement;
  updateChildren(byId(id), children.map((child) => (typeof child === "string" ? new Text(child) : child)));
  // A row that has moved has lost the focus.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}
