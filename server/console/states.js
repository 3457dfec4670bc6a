// A topic's state, and its causes with the commands that cure them.

import { partsOf } from "./api.js";
import { copyText, element, onButton } from "./elements.js";

const DEFAULT_ADMIN_URL = "http://127.0.0.1:8080";
const COMMAND = /`(lakebed [^`]*)`/;

/** The server's word for each state, the worst first, with its label and its colour. */
export const STATES = new Map([
  ["halted", { label: "halted", tone: "bad" }],
  ["problem", { label: "has a problem", tone: "bad" }],
  ["paused", { label: "paused", tone: "warning" }],
  ["behind", { label: "far behind", tone: "warning" }],
  ["off", { label: "offload is off", tone: "warning" }],
  ["offloading", { label: "offloading", tone: "fine" }],
  ["keptWarm", { label: "kept warm by its threshold", tone: "fine" }],
  ["inLake", { label: "in the lake", tone: "fine" }],
  ["empty", { label: "no table yet", tone: "fine" }],
]);

/** @param {string} state */
export const badge = (state) => element("span", { className: `badge ${STATES.get(state)?.tone}` }, STATES.get(state)?.label ?? state);

/**
 * A sentence of the server's, in which each command can be copied and reaches that server.
 * @param {string} sentence @param {string} topic @param {{readOnly: boolean}} server
 */
export function advice(sentence, topic, { readOnly }) {
  // A part of such a name could pass for a command.
  if (topic.includes("`")) return element("p", {}, sentence);
  const address = new URL(".", location.href).href.replace(/\/$/, "");
  const flag = readOnly || address === DEFAULT_ADMIN_URL ? "" : ` --admin-url ${address}`;
  /** @param {string} text */
  const command = (text) =>
    element("span", { className: "command" }, element("code", {}, text + flag), " ", element("button", { type: "button", className: "small", ariaLabel: `Copy ${text}`, data: { copies: "" } }, "Copy"));
  // A sentence may also mention a command without the name that it would need.
  const namespace = partsOf(topic).slice(0, 2).join("/");
  /** @param {string} text */
  const code = (text) => (text.includes(namespace) ? command(text) : element("code", {}, text));
  return element("p", {}, ...sentence.split(COMMAND).map((part, index) => (index % 2 ? code(part) : part)));
}

onButton("content", async (button) => {
  const code = "copies" in button.dataset && button.previousElementSibling;
  if (code) button.textContent = await copyText(code);
});
