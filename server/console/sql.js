// The box for the user's own queries.

import { sql, sqlName } from "./api.js";
import { byId, problem, table } from "./elements.js";
import { count, counted } from "./units.js";

const box = /** @type {HTMLTextAreaElement} */ (byId("query"));
let suggested = box.value;
let running = new AbortController();

function clearAnswer() {
  running.abort();
  byId("answer").replaceChildren();
  byId("took").textContent = "";
}

/** It leaves alone what the user has typed, and the answer to that. @param {string} topic */
export function suggestQuery(topic) {
  const query = topic ? `SELECT * FROM ${sqlName(topic)} LIMIT 10` : "SHOW TABLES";
  if (box.value !== suggested || query === suggested) return;
  box.value = suggested = query;
  clearAnswer();
}

async function run() {
  clearAnswer();
  const { signal } = (running = new AbortController());
  const began = performance.now();
  let size = "";
  byId("took").textContent = "Running…";
  const drawn = await sql(box.value, signal).then(({ header, rows, hasMore }) => {
    size = `${hasMore ? "The first " : ""}${counted(rows.length, "row")}, `;
    return table(header, rows);
  }, problem);
  if (signal.aborted) return;
  byId("answer").replaceChildren(drawn);
  byId("answer").scrollIntoView({ block: "nearest" });
  byId("took").textContent = `${size}${count(Math.round(performance.now() - began))} ms`;
}

byId("sql").addEventListener("submit", (event) => {
  event.preventDefault();
  run();
});
box.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run();
});
