// Asks the server how it fares, again and again, and shows the page that the address names.

import { chosenTopic } from "./address.js";
import { Unauthorized, forgetToken, get, hasToken, rememberToken, shortName, topicRoute } from "./api.js";
import { chart } from "./chart.js";
import { byId, problem, quiet } from "./elements.js";
import { forgetEngines, showEngines } from "./engines.js";
import { listRoute, showList } from "./list.js";
import { show } from "./redraw.js";
import { forgetRows, showRows } from "./rows.js";
import { suggestQuery } from "./sql.js";
import { showTopic } from "./topic.js";

const REFRESH_MILLIS = 1000;
/** The page rests this many times as long as its last answer took, so that it never keeps a server busy. */
const REST_TIMES = 3;
const MAX_REST_MILLIS = 5000;
const PATIENCE_MILLIS = 3000;

let running = new AbortController();
let timer = 0;
/** @type {string | undefined} */
let shownTopic;
/** @type {Date | undefined} */
let answeredAt;

/** @param {string} text @param {boolean} isStale */
function showNotice(text, isStale) {
  const age = isStale && answeredAt ? ` What is shown is from ${answeredAt.toLocaleTimeString()}.` : "";
  byId("notice").hidden = !text;
  show("notice", [text + age]);
  byId("content").classList.toggle("stale", isStale);
}

/** Takes all of the last topic off the page, before anything of the next is known. */
function turnPage() {
  const topic = chosenTopic();
  if (topic === shownTopic) return;
  const isFirst = shownTopic === undefined;
  shownTopic = topic;
  forgetRows();
  forgetEngines();
  suggestQuery("");
  for (const part of byId("topic-page").querySelectorAll(".part")) part.replaceChildren(quiet("Loading…"));
  byId("current-card").hidden = true;
  byId("list-page").hidden = Boolean(topic);
  byId("topic-page").hidden = !topic;
  byId("chosen").textContent = shortName(topic);
  document.title = topic ? `${shortName(topic)} · Lakebed` : "Lakebed";
  if (!isFirst) byId(topic ? "chosen" : "list-heading").focus();
}

/** @param {string} id @param {import("./chart.js").Series} series */
const showChart = (id, series) => show(id, chart(series, byId(id).clientWidth));

/** @param {any} overview */
function showServer({ version, readOnly, attached, role }) {
  show("about", [`${version}, ${readOnly ? "read-only" : attached ? "attached" : "standalone"}`]);
  show("role", [role ?? ""]);
  byId("session").hidden = !role;
  byId("content").hidden = false;
}

/** Returns what is wrong with the server, if anything is. @param {AbortSignal} signal */
async function loadList(signal) {
  const overview = await get(listRoute(), signal);
  signal.throwIfAborted();
  showServer(overview);
  showList(overview);
  showChart("all-chart", overview.throughput);
  return overview.problem;
}

/** @param {string} topic @param {AbortSignal} signal */
const overviewOf = (topic, signal) => get(`overview?${new URLSearchParams({ topic })}`, signal);

/** Returns what is wrong with the server, if anything is. @param {string} chosen @param {AbortSignal} signal */
async function loadTopic(chosen, signal) {
  const overview = await overviewOf(chosen, signal);
  const [name] = overview.order;
  const topic = overview.topics[name];
  const details = topic && (await get(`${topicRoute(name)}/overview`, signal).catch((cause) => {
    // A topic that cannot be opened has no details, and its state says why.
    if (!topic.problems.length) throw cause;
  }));
  const isHidden = Boolean(topic?.table.current) && (await overviewOf(`${name}_current`, signal).then(({ matches }) => matches > 0, () => false));
  signal.throwIfAborted();
  showServer(overview);
  if (!topic) {
    byId("details").hidden = true;
    show("state", [problem(`There is no topic ${shortName(chosen)}${overview.role ? `, or ${overview.role} may not consume it` : ""}.`)]);
    return overview.problem;
  }
  showTopic(name, topic, details, overview);
  suggestQuery(name);
  if (details) {
    const { version, current } = topic.table;
    const { inferJson, iceberg } = details.policies;
    const columns = JSON.stringify([version === null, details.schemas[0]?.version, topic.waitingBytes > 0, inferJson && version]);
    showChart("chart", details.throughput);
    showRows(name, topic, { columns, inferJson });
    showEngines({ name, columns, version, hasIceberg: iceberg, current: current && { version: current.version, isHidden } });
  }
  return overview.problem;
}

async function refresh() {
  clearTimeout(timer);
  running.abort();
  const { signal } = (running = new AbortController());
  turnPage();
  const began = performance.now();
  timer = setTimeout(() => showNotice("The server does not answer.", true), PATIENCE_MILLIS);
  const outcome = await (shownTopic ? loadTopic(shownTopic, signal) : loadList(signal)).catch((cause) => cause);
  if (signal.aborted) return;
  clearTimeout(timer);

  const needsToken = outcome instanceof Unauthorized;
  byId("login").hidden = !needsToken;
  if (needsToken) {
    byId("content").hidden = byId("session").hidden = true;
    answeredAt = undefined;
    return showNotice(hasToken() ? outcome.message : "", false);
  }
  const hasFailed = outcome instanceof Error;
  if (!hasFailed) answeredAt = new Date();
  showNotice(hasFailed ? outcome.message : (outcome ?? ""), hasFailed);
  const rest = Math.min(REST_TIMES * (performance.now() - began), MAX_REST_MILLIS);
  if (!document.hidden) timer = setTimeout(refresh, Math.max(REFRESH_MILLIS, rest));
}

// The page is loaded again at each change of role, so that nothing of the last one's stays.
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  rememberToken(String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("token")));
  location.reload();
});
byId("sign-out").addEventListener("click", () => {
  forgetToken();
  location.replace(location.pathname);
});
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", refresh);
refresh();
