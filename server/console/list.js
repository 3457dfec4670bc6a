// The first page: what needs attention, and the list of topics. The server filters, sorts and cuts it.

import { changeListOptions, linkTo, listOptions } from "./address.js";
import { shortName } from "./api.js";
import { bar, byId, element, onButton, quiet } from "./elements.js";
import { show } from "./redraw.js";
import { STATES, advice, badge } from "./states.js";
import { lag } from "./topic.js";
import { bytes, count, counted } from "./units.js";

/**
 * @typedef {import("./topic.js").Topic} Topic
 * @typedef {{state: string, causes: string[], firstTopic: string, topicCount: number}} Attention
 *
 * @typedef {object} Overview
 * @property {boolean} readOnly
 * @property {Record<string, Topic>} topics
 * @property {string[]} order
 * @property {number} matches
 * @property {Record<string, number>} states
 * @property {Record<string, number>} namespaces
 * @property {Attention[]} attention
 */

const PAGE_TOPICS = 50;

const search = /** @type {HTMLInputElement} */ (byId("search"));
const namespace = /** @type {HTMLSelectElement} */ (byId("namespace"));

/** @param {string} name */
const link = (name) => element("a", { href: linkTo(name) }, shortName(name));

/** @param {Topic} topic */
function tiers({ warmBytes, coldBytes, waitingBytes }) {
  if (warmBytes === null) return "–";
  const whole = Math.max(1, warmBytes, (coldBytes ?? 0) + (waitingBytes ?? 0));
  const title = `${bytes(warmBytes)} in the bookie, and ${bytes(coldBytes)} in the table, as they were sent`;
  return element("div", { role: "img", title }, bar("warm", warmBytes / whole), bar("cold", (coldBytes ?? 0) / whole));
}

/** Nobody has tried to decode the messages that stay warm. @param {Topic} topic */
function errors({ table, waitingBytes, state }) {
  if (!waitingBytes || state === "offloading") return count(table.rowsWithErrors);
  return element("span", { title: "The topic's page also counts the messages that are not in the table" }, `${count(table.rowsWithErrors)} in the table`);
}

/**
 * A phone leaves out the columns of the class `wide`. Numbers are first sorted with the largest on top.
 * @type {{heading: string, sort?: string, className: string, cell: (topic: Topic, name: string) => Node | string}[]}
 */
const COLUMNS = [
  { heading: "Topic", sort: "name", className: "name", cell: (_, name) => link(name) },
  { heading: "State", sort: "state", className: "", cell: (topic) => badge(topic.state) },
  { heading: "Tiers", className: "wide", cell: tiers },
  { heading: "Lag", sort: "lag", className: "number", cell: lag },
  { heading: "Warm", sort: "warm", className: "number wide", cell: (topic) => bytes(topic.warmBytes) },
  { heading: "Table", sort: "table", className: "number wide", cell: (topic) => bytes(topic.table.bytes) },
  { heading: "Rows", sort: "rows", className: "number wide", cell: (topic) => count(topic.table.rows) },
  { heading: "With errors", sort: "errors", className: "number wide", cell: errors },
];

const offset = () => Number(listOptions().get("offset") ?? 0);
const sortedBy = () => listOptions().get("sort") ?? "state";
const isDescending = () => listOptions().get("descending") === "true";

export function listRoute() {
  const options = listOptions();
  options.set("limit", String(PAGE_TOPICS));
  return `overview?${options}`;
}

/** @param {Overview} overview */
function attention(overview) {
  const items = overview.attention.map(({ state, causes, firstTopic, topicCount }) => {
    const others = topicCount > 1 ? ` and ${counted(topicCount - 1, "other")}` : "";
    const subject = element("p", { className: "name" }, badge(state), " ", link(firstTopic), others);
    return element("li", { data: { key: firstTopic } }, subject, ...causes.map((cause) => advice(cause, firstTopic, overview)));
  });
  if (!items.length) return [quiet("No topic needs attention.")];
  const troubled = Object.entries(overview.states).filter(([state]) => STATES.get(state)?.tone !== "fine");
  const unshown = troubled.reduce((sum, [, topics]) => sum + topics, 0) - overview.attention.reduce((sum, item) => sum + item.topicCount, 0);
  return [element("ul", {}, ...items), ...(unshown ? [quiet(`The list below has ${counted(unshown, "more topic")} in trouble.`)] : [])];
}

/** @param {Overview} overview */
function stateButtons({ states }) {
  const chosen = listOptions().get("state") ?? "";
  /** @param {string} state @param {string} label @param {number} topics */
  const button = (state, label, topics) =>
    element("button", { type: "button", className: "small", ariaPressed: String(state === chosen), data: { key: state || "all", state } }, `${label} ${count(topics)}`);
  const present = [...STATES].filter(([state]) => states[state] || state === chosen);
  const all = Object.values(states).reduce((sum, topics) => sum + topics, 0);
  return [button("", "all", all), ...present.map(([state, { label }]) => button(state, label, states[state] ?? 0))];
}

/** @param {Overview} overview */
function topicTable({ topics, order, states }) {
  if (!Object.keys(states).length) return [quiet("No topic to show. To make one: ", element("code", {}, "lakebed produce greetings --value hello"))];
  if (!order.length) return [quiet("No topic passes these filters.")];
  const direction = isDescending() ? "descending" : "ascending";
  const headings = COLUMNS.map(({ heading, sort, className }) =>
    element("th", { scope: "col", className, ariaSort: sort === sortedBy() ? direction : null }, sort ? element("button", { type: "button", data: { sort } }, heading) : heading),
  );
  const rows = order.map((name) =>
    element("tr", { data: { key: name } }, ...COLUMNS.map(({ className, cell }) => element("td", { className }, cell(topics[name], name)))),
  );
  return [element("table", {}, element("tr", {}, ...headings), ...rows)];
}

/** @param {Overview} overview */
function pages({ order, matches }) {
  if (matches <= PAGE_TOPICS) return [];
  /** @param {string} label @param {number} to */
  const button = (label, to) => element("button", { type: "button", className: "small", ariaDisabled: String(to <= -PAGE_TOPICS || to >= matches), data: { offset: String(Math.max(to, 0)) } }, label);
  const range = `${count(offset() + 1)} to ${count(offset() + order.length)} of ${count(matches)}`;
  return [button("Previous", offset() - PAGE_TOPICS), element("span", { className: "quiet" }, range), button("Next", offset() + PAGE_TOPICS)];
}

/** @param {Overview} overview */
export function showList(overview) {
  if (!overview.order.length && offset()) return changeListOptions({});
  const chosen = listOptions().get("namespace") ?? "";
  const names = new Set([...Object.keys(overview.namespaces), ...(chosen ? [chosen] : [])]);
  show("namespace", [new Option("All namespaces", ""), ...[...names].map((name) => new Option(name, name))]);
  if (namespace.value !== chosen) namespace.value = chosen;
  if (document.activeElement !== search) search.value = listOptions().get("search") ?? "";
  show("attention", attention(overview));
  show("states", stateButtons(overview));
  show("topics", topicTable(overview));
  show("pages", pages(overview));
}

search.addEventListener("input", () => changeListOptions({ search: search.value }));
namespace.addEventListener("change", () => changeListOptions({ namespace: namespace.value }));
onButton("states", (button) => changeListOptions({ state: button.dataset.state ?? "" }));
onButton("pages", (button) => button.ariaDisabled === "true" || changeListOptions({ offset: button.dataset.offset ?? "" }));
onButton("topics", ({ dataset: { sort = "" } }) => {
  const isNumber = COLUMNS.some((column) => column.sort === sort && column.className.includes("number"));
  changeListOptions({ sort, descending: String(sort === sortedBy() ? !isDescending() : isNumber) });
});
