// The parts of a topic's page that a query fills.

import { sql, sqlName } from "./api.js";
import { element, onButton, problem, quiet, table } from "./elements.js";
import { show } from "./redraw.js";
import { count, counted } from "./units.js";

/**
 * @typedef {import("./topic.js").Topic} Topic
 * @typedef {Record<string, import("./api.js").Cell>} Row
 * @typedef {{running?: AbortController, filledFor?: string, notBefore: number}} Part
 */

const RECENT_MESSAGES = 20;
const ROWS_WITH_ERRORS = 50;
const VALUE_CHARS = 300;
/** Recent messages are looked for in ever longer times before the last, so that no query reads much more than it shows. */
const WINDOWS_SECONDS = [1, 30, 900, 28_800, 864_000];
const END_OF_TIMESTAMPS = Date.UTC(9999, 11, 31);
/** A larger topic is searched for errors only on request. */
const SEARCHED_UNASKED = { rows: 5_000_000, waitingBytes: 256 * 2 ** 20 };
/** Between two queries a part rests for this long, or for so many times as long as the last one took. */
const REST = { millis: 2000, times: 5 };

/** @type {Map<string, Part>} */
const parts = new Map();
let isSearchWanted = false;

/** Drops all that was asked for the last topic. */
export function forgetRows() {
  parts.forEach((part) => part.running?.abort());
  parts.clear();
  isSearchWanted = false;
}

/**
 * Fills a part again if `basis` has changed, or its last query has failed.
 * @param {string} id @param {unknown} basis @param {(signal: AbortSignal) => Promise<Node[]>} draw
 */
async function keepFilled(id, basis, draw) {
  const part = parts.get(id) ?? { notBefore: 0 };
  parts.set(id, part);
  const began = performance.now();
  const filledFor = JSON.stringify(basis);
  if (part.running || part.filledFor === filledFor || began < part.notBefore) return;
  const { signal } = (part.running = new AbortController());
  part.filledFor = filledFor;
  const children = await draw(signal).catch((cause) => {
    part.filledFor = undefined;
    return [problem(cause)];
  });
  if (!signal.aborted) show(id, children);
  part.running = undefined;
  part.notBefore = performance.now() + Math.max(REST.millis, REST.times * (performance.now() - began));
}

/** @param {string} query @param {AbortSignal} signal @returns {Promise<Row[]>} */
async function rowsOf(query, signal) {
  const { header, rows } = await sql(query, signal);
  return rows.map((cells) => Object.fromEntries(header.map((name, index) => [name, cells[index]])));
}

/** As `lakebed consume` prints it. @param {Row} row */
const idOf = (row) => [row.__ledger_id, row.__entry_id, row.__partition, ...(row.__index_in_batch === "-1" ? [] : [row.__index_in_batch])].join(":");

/** Bytes are shown as text if they are that. @param {string} hex */
function readable(hex) {
  const bytes = Uint8Array.from(hex.match(/[0-9a-f]{2}/g) ?? [], (pair) => parseInt(pair, 16));
  const isCut = hex.endsWith("…");
  const text = new TextDecoder().decode(bytes, { stream: isCut });
  return /[\0-\b\v\f\x0e-\x1f\ufffd]/.test(text) ? `0x${hex}` : text + (isCut ? "…" : "");
}

/** @param {string} text */
const clipped = (text) => (text.length > VALUE_CHARS ? `${text.slice(0, VALUE_CHARS)}…` : text);

/** @param {Row} row */
function valueOf(row) {
  if (row.__kind !== "record") return row.__raw === null ? null : clipped(readable(row.__raw));
  const own = Object.entries(row).filter(([name, value]) => !name.startsWith("__") && value !== null);
  return clipped(own.map(([name, value]) => `${name}: ${value}`).join(", "));
}

/** @param {string} name @param {number} last @param {AbortSignal} signal */
async function recentMessages(name, last, signal) {
  /** @param {number} seconds */
  const since = (seconds) => `WHERE __publish_time >= TIMESTAMP '${new Date(last - seconds * 1000).toISOString()}'`;
  const order = "ORDER BY __publish_time DESC, __ledger_id DESC, __entry_id DESC, __index_in_batch DESC";
  /** @type {Row[]} */
  let rows = [];
  for (const condition of [...(last < END_OF_TIMESTAMPS ? WINDOWS_SECONDS.map(since) : []), ""]) {
    rows = await rowsOf(`SELECT * EXCLUDE (__replay) FROM ${sqlName(name)} ${condition} ${order} LIMIT ${RECENT_MESSAGES}`, signal);
    if (rows.length === RECENT_MESSAGES) break;
  }
  const cells = rows.map((row) => [idOf(row), row.__publish_time, row.__producer_name, row.__key, valueOf(row)]);
  return [cells.length ? table(["Id", "Published", "Producer", "Key", "Value"], cells) : quiet("None.")];
}

/** @param {string} name @param {AbortSignal} signal */
async function rowsWithErrors(name, signal) {
  const source = `FROM ${sqlName(name)} WHERE __error IS NOT NULL`;
  const total = Number((await rowsOf(`SELECT count(*) AS total ${source}`, signal))[0].total);
  if (!total) return [quiet("None.")];
  const columns = "__ledger_id, __entry_id, __partition, __index_in_batch, __publish_time, __producer_name, __error, __raw";
  const rows = await rowsOf(`SELECT ${columns} ${source} ORDER BY __publish_time DESC LIMIT ${ROWS_WITH_ERRORS}`, signal);
  const cells = rows.map((row) => [idOf(row), row.__publish_time, row.__producer_name, row.__error, row.__raw && clipped(readable(row.__raw))]);
  const summary = `${counted(total, "row")}${total > rows.length ? `, of which these are the last ${count(rows.length)}` : ""}. Each still replays as it was sent.`;
  return [element("p", {}, summary), table(["Id", "Published", "Producer", "Why", "Payload"], cells)];
}

/** `columns` changes whenever the table's columns may have. @param {string} name @param {Topic} topic @param {string} columns */
export function showRows(name, { lastPublishTime, messagesIn, waitingBytes, table: { version, rows, rowsWithErrors: known } }, columns) {
  if (lastPublishTime === null && version === null) {
    return ["recent", "columns", "errors"].forEach((id) => show(id, [quiet("None yet.")]));
  }
  const content = [lastPublishTime, messagesIn, rows, known, columns];
  keepFilled("recent", content, (signal) => recentMessages(name, lastPublishTime ?? Infinity, signal));
  keepFilled("columns", columns, async (signal) => [table([], (await sql(`DESCRIBE ${sqlName(name)}`, signal)).rows.map((row) => row.slice(0, 2)))]);
  const isSmall = rows <= SEARCHED_UNASKED.rows && (waitingBytes ?? 0) <= SEARCHED_UNASKED.waitingBytes;
  if (isSmall || isSearchWanted) return void keepFilled("errors", isSmall && content, (signal) => rowsWithErrors(name, signal));
  show("errors", [element("p", {}, `The table's log counts ${count(known)}. `, element("button", { type: "button", className: "small" }, "Search the topic"))]);
}

onButton("errors", () => {
  isSearchWanted = true;
  show("errors", [quiet("Loading…")]);
});
