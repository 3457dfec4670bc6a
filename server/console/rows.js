// The parts of a topic's page that a query fills.

import { sql, sqlName } from "./api.js";
import { byId, element, onButton, problem, quiet, table } from "./elements.js";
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
/** A query that may read all of a larger table, or of more that is not in the table, runs only on request. */
const READ_UNASKED = { rows: 5_000_000, waitingBytes: 64 * 2 ** 20 };
/** Between two queries a part rests for this long, or for so many times as long as the last one took. */
const REST = { millis: 2000, times: 5 };

/** @type {Map<string, Part>} */
const parts = new Map();
/** The parts whose costly query the user has asked for. @type {Set<string>} */
const wanted = new Set();

/** Drops all that was asked for the last topic. */
export function forgetRows() {
  parts.forEach((part) => part.running?.abort());
  parts.clear();
  wanted.clear();
}

/**
 * Fills a part again if `basis` has changed, or its last query has failed. One that `isCostly` has a
 * button instead, and runs once for each click.
 * @param {string} id @param {unknown} basis @param {boolean} isCostly @param {(signal: AbortSignal) => Promise<Node[]>} draw
 */
async function keepFilled(id, basis, isCostly, draw) {
  if (isCostly && !parts.has(id)) show(id, []);
  const part = parts.get(id) ?? { notBefore: 0 };
  parts.set(id, part);
  const began = performance.now();
  const filledFor = JSON.stringify(basis);
  const isDue = isCostly ? wanted.has(id) : part.filledFor !== filledFor && began >= part.notBefore;
  if (isCostly && !isDue && !part.running && !byId(id).querySelector("button")) {
    byId(id).append(element("button", { type: "button", className: "small", data: { reads: id } }, "Read the topic for this"));
  }
  if (part.running || !isDue) return;
  wanted.delete(id);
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

/** @param {string} name @param {number} last @param {boolean} mayReadAll @param {AbortSignal} signal */
async function recentMessages(name, last, mayReadAll, signal) {
  /** @param {number} seconds */
  const since = (seconds) => `WHERE __publish_time >= TIMESTAMP '${new Date(last - seconds * 1000).toISOString()}'`;
  const order = "ORDER BY __publish_time DESC, __ledger_id DESC, __entry_id DESC, __index_in_batch DESC";
  /** @type {Row[]} */
  let rows = [];
  for (const condition of [...WINDOWS_SECONDS.map(since), ...(mayReadAll ? [""] : [])]) {
    rows = await rowsOf(`SELECT * EXCLUDE (__replay) FROM ${sqlName(name)} ${condition} ${order} LIMIT ${RECENT_MESSAGES}`, signal);
    if (rows.length === RECENT_MESSAGES) break;
  }
  const cells = rows.map((row) => [idOf(row), row.__publish_time, row.__producer_name, row.__key, valueOf(row)]);
  return [cells.length ? table(["Id", "Published", "Producer", "Key", "Value"], cells) : quiet(mayReadAll ? "None." : "None in the last ten days.")];
}

/** @param {string} name @param {AbortSignal} signal */
async function columnsOf(name, signal) {
  const { rows } = await sql(`DESCRIBE ${sqlName(name)}`, signal);
  return [table([], rows.map((row) => row.slice(0, 2)))];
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

/**
 * `columns` changes whenever the table's columns may have.
 * @param {string} name @param {Topic} topic @param {{columns: string, inferJson: boolean}} schema
 */
export function showRows(name, { lastPublishTime, messagesIn, waitingBytes, table: { version, rows, rowsWithErrors: known } }, { columns, inferJson }) {
  if (lastPublishTime === null && version === null) {
    return ["recent", "columns", "errors"].forEach((id) => show(id, [quiet("None yet.")]));
  }
  const hasManyRows = rows > READ_UNASKED.rows;
  const hasMuchWaiting = (waitingBytes ?? 0) > READ_UNASKED.waitingBytes;
  // To infer the columns, any query reads all that is not in the table.
  const isAnyQueryCostly = inferJson && hasMuchWaiting;
  // A producer's clock may be far ahead.
  const last = Math.min(lastPublishTime ?? Infinity, Date.now());
  const content = [lastPublishTime, messagesIn, rows, known, columns];
  keepFilled("recent", content, isAnyQueryCostly, (signal) => recentMessages(name, last, !hasManyRows && !hasMuchWaiting, signal));
  keepFilled("columns", [columns, inferJson && messagesIn], isAnyQueryCostly, (signal) => columnsOf(name, signal));
  keepFilled("errors", content, hasManyRows || hasMuchWaiting, (signal) => rowsWithErrors(name, signal));
}

onButton("details", ({ dataset: { reads } }) => {
  if (!reads) return;
  wanted.add(reads);
  show(reads, [quiet("Loading…")]);
});
