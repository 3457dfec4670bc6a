// The parts of a topic's page that the server's overview fills.

import { bar, byId, element, quiet, table } from "./elements.js";
import { show } from "./redraw.js";
import { schemas } from "./schemas.js";
import { advice, badge } from "./states.js";
import { bytes, count, counted, duration } from "./units.js";

/**
 * @typedef {object} Topic
 * @property {string} state
 * @property {string[]} causes
 * @property {number} partitions
 * @property {number | null} warmBytes
 * @property {number | null} coldBytes
 * @property {number | null} waitingBytes
 * @property {number | null} lagBytes
 * @property {number | null} lagSeconds
 * @property {number | null} lastPublishTime
 * @property {number} messagesIn
 * @property {Table} table
 *
 * @typedef {object} Table
 * @property {number | null} version
 * @property {number} rows
 * @property {number} rowsWithErrors
 * @property {number} files
 * @property {number} bytes
 * @property {number | null} replacedBytes
 * @property {string | null} hint
 * @property {Current | null} current
 *
 * @typedef {object} Current
 * @property {number | null} version
 * @property {number} rows
 * @property {number} bytes
 * @property {number} files
 * @property {number | null} replacedBytes
 * @property {number} appliedMessages
 * @property {number} keylessMessages
 * @property {number} undecodedMessages
 * @property {number} behindRows
 * @property {number} lagSeconds
 *
 * @typedef {{id: string, entries: number, bytes: number, coldEntries: number, warm: boolean, open: boolean}} Ledger
 * @typedef {{index: number, ledgers: Ledger[], earlierLedgers: number}} Partition
 * @typedef {{name: string, backlogEntries: number, backlogBytes: number, consumers: number | null}} Subscription
 *
 * @typedef {object} Details
 * @property {Partition[]} partitions
 * @property {Subscription[]} subscriptions
 * @property {number} subscriptionCount
 * @property {{version: number, type: string, data: string}[]} schemas
 * @property {Record<string, any>} policies
 */

/** @param {Topic} topic */
export function lag({ lagBytes, lagSeconds, waitingBytes, state }) {
  if (state === "off" && waitingBytes) return `${bytes(waitingBytes)} not offloaded`;
  if (lagBytes === 0) return "none";
  return bytes(lagBytes) + (lagSeconds === null ? "" : `, ${duration(lagSeconds)}`);
}

/** @param {Topic} topic */
function cost({ warmBytes, coldBytes, table: { bytes: size, files, replacedBytes, current } }) {
  /** @param {number | null} sent */
  const asSent = (sent) => (sent === null ? "known only to the broker that takes the messages" : bytes(sent));
  /** @param {number | null} replaced */
  const waiting = (replaced) => (replaced === null ? "not counted yet" : bytes(replaced));
  return table([], [
    ["Offloaded and not expired, as sent", asSent(coldBytes)],
    ["Live in the table", `${bytes(size)} in ${counted(files, "file")}`],
    ["Waiting for the vacuum", waiting(replacedBytes)],
    ["Warm, in the bookie", asSent(warmBytes)],
    ...(current ? [["The current table", `${bytes(current.bytes)}; waiting for the vacuum: ${waiting(current.replacedBytes)}`]] : []),
  ]);
}

/** @param {Details} details @param {{readOnly: boolean}} server */
function subscriptions({ subscriptions, subscriptionCount }, { readOnly }) {
  if (readOnly) return [quiet("A read-only server keeps none.")];
  if (!subscriptionCount) return [quiet("None.")];
  const rows = subscriptions.map(({ name, backlogEntries, backlogBytes, consumers }) => [
    name,
    backlogEntries ? `${counted(backlogEntries, "entry", "entries")}, ${bytes(backlogBytes)}` : "none",
    consumers === null ? "–" : count(consumers),
  ]);
  const others = subscriptionCount - subscriptions.length;
  return [table(["Name", "Backlog", "Consumers"], rows), ...(others ? [quiet(`${count(others)} more have no larger backlog.`)] : [])];
}

/** Its upper bar is the bookie's copy, and its lower what the table has. @param {Ledger} ledger */
function drawn(ledger) {
  const title =
    `Ledger ${ledger.id}${ledger.open ? ", open" : ""}: ${count(ledger.entries)} entries, ${bytes(ledger.bytes)}; ` +
    `${count(ledger.coldEntries)} in the table; ${ledger.warm ? "in" : "released from"} the bookie`;
  const bars = [bar("warm", Number(ledger.warm)), bar("cold", ledger.coldEntries / ledger.entries)];
  const box = element("div", { className: "ledger", title, role: "img" }, ...bars);
  box.style.flex = `${ledger.bytes} 1 0`;
  return box;
}

/** @param {Partition[]} partitions */
function ledgers(partitions) {
  if (!partitions.length) return [quiet("The broker that takes this topic's messages has its ledgers.")];
  return partitions.flatMap(({ index, ledgers, earlierLedgers }) => {
    const name = index < 0 ? "Oldest first" : `Partition ${index}`;
    const note = earlierLedgers ? `, after ${count(earlierLedgers)} earlier ones` : ledgers.length ? "" : ": no entries";
    return [element("div", { className: "quiet" }, name + note), element("div", { className: "chain" }, ...ledgers.map(drawn))];
  });
}

/** @param {Current} current */
function currentTable({ version, rows, bytes: size, files, appliedMessages, keylessMessages, undecodedMessages, behindRows, lagSeconds }) {
  const share = appliedMessages / (appliedMessages + behindRows);
  const progress = () => element("div", {}, `${Math.floor(100 * share)}%, with about ${count(behindRows)} messages to go`, bar("cold", share));
  return [
    table([], [
      ["Rows", version === null ? "no table yet" : `${count(rows)}, in ${bytes(size)} and ${counted(files, "file")}`],
      ["Lag", behindRows || lagSeconds ? duration(lagSeconds) : "none"],
      ["Applied", behindRows ? progress() : "all that is confirmed"],
      ["Messages without a key", count(keylessMessages)],
      ["Undecoded messages", count(undecodedMessages)],
    ]),
  ];
}

/** @param {Record<string, any>} all */
function policies(all) {
  /** @param {string[][]} limits @param {string} none */
  const any = (limits, none) => limits.flat().join(" or ") || none;
  /** @param {number | null} value @param {(value: number) => string} text */
  const set = (value, text) => (value !== null && value >= 0 ? [text(value)] : []);
  const threshold = any([set(all.offloadBytes, (size) => `beyond ${bytes(size)}`), set(all.offloadSeconds, (age) => `after ${duration(age)}`)], "off");
  const retention = [set(all.retentionMinutes, (age) => duration(age * 60)), set(all.retentionMegabytes, (size) => bytes(size * 2 ** 20))];
  const byKey = all.currentKey?.length ? `; without a key, by ${all.currentKey.join(", ")}` : "";
  const rows = [
    ["Offload", all.offloadBytes === 0 || all.offloadSeconds === 0 ? "as messages arrive" : threshold],
    ["Commit", `every ${duration(all.commitIntervalMillis / 1000)}, or at ${bytes(all.containerBytes)}`],
    ["Deletion lag", any([set(all.deletionLagMillis, (lag) => duration(lag / 1000))], "for ever")],
    ["Retention", any(retention, "unlimited")],
    ["Table", `${all.layout}, ${all.codec}`],
    ["Iceberg", all.iceberg ? "on" : "off"],
    ["Current table", all.currentTable === "off" ? "off" : `${all.currentTable}, every ${duration(all.currentIntervalMillis / 1000)}${byKey}`],
    ["Read priority", all.readPriority],
    ["TTL", all.ttlSeconds ? duration(all.ttlSeconds) : "off"],
    ["Deduplication", all.deduplication ? "on" : "off"],
    ["Expiry deletes rows", all.dataManagedByPulsar ? "yes" : "no"],
    ["Upkeep", all.upkeep ? "on" : "off"],
    ["Columns for JSON", all.inferJson ? "inferred" : "only from a schema"],
  ];
  return [table([], rows)];
}

/**
 * A topic that cannot be opened has no `details`.
 * @param {string} name @param {Topic} topic @param {Details | undefined} details @param {{readOnly: boolean}} server
 */
export function showTopic(name, topic, details, server) {
  const { rows, hint, current } = topic.table;
  const partitions = topic.partitions ? [counted(topic.partitions, "partition")] : [];
  const facts = [...partitions, `${counted(rows, "row")} in the table`, `lag: ${lag(topic)}`].join(" · ");
  const sentences = [...topic.causes, ...(hint ? [hint] : [])];
  show("state", [element("p", {}, badge(topic.state), " ", facts), ...sentences.map((sentence) => advice(sentence, name, server))]);
  byId("details").hidden = !details;
  if (!details) return;
  show("cost", [cost(topic)]);
  show("subscriptions", subscriptions(details, server));
  show("ledgers", ledgers(details.partitions));
  show("schemas", schemas(details.schemas, details.policies.inferJson));
  show("policies", policies(details.policies));
  byId("current-card").hidden = !current;
  if (current) show("current", currentTable(current));
}
