// The panel that tells how another engine reaches the chosen topic.

import { getText, hasToken, partsOf, topicRoute } from "./api.js";
import { byId, copyText, element, problem, quiet } from "./elements.js";
import { show } from "./redraw.js";

/**
 * A current table is hidden in the catalogs if a topic has its name.
 * @typedef {{version: number | null, isHidden: boolean}} Current
 * @typedef {{name: string, columns: string, version: number | null, hasIceberg: boolean, current: Current | null}} Chosen
 */

/** The server reads the table's log for its statements, so a busy topic's are renewed only this often. */
const RENEWAL_MILLIS = 30_000;
const RETRY_MILLIS = 3000;
const NEED_ICEBERG = ["snowflake", "pyiceberg", "iceberg-rest"];

const choice = /** @type {HTMLSelectElement} */ (byId("engine"));
const whichTable = /** @type {HTMLSelectElement} */ (byId("which-table"));
const copy = /** @type {HTMLButtonElement} */ (byId("copy"));
/** @type {Chosen | undefined} */
let topic;
/** What the panel was last filled for. */
let asked = { subject: "", columns: "", version: /** @type {number | null} */ (null), at: 0, failed: false, isRunning: false };

/** The page's own address also holds behind a proxy. @param {string} path */
const address = (path) => new URL(path, location.href).href.replace(/\/$/, "");

/** A JSON string is one of Python's too. @param {string} text */
const python = (text) => JSON.stringify(text);

/** The texts that need no server. A token is only ever a placeholder. @type {Record<string, (parts: string[]) => string[]>} */
const OWN_TEXTS = {
  pyiceberg: ([tenant, namespace, name]) => [
    "from pyiceberg.catalog import load_catalog",
    "",
    `catalog = load_catalog("lakebed", type="rest", uri=${python(address("iceberg"))}, warehouse=${python(tenant)}${hasToken() ? ', token="TOKEN"' : ""})`,
    `rows = catalog.load_table((${python(namespace)}, ${python(name)})).scan(limit=10).to_arrow()`,
  ],
  // Polars puts the names into a URL's path as they are, so they are escaped here.
  polars: (parts) => [
    "import polars",
    "",
    `catalog = polars.Catalog(${python(address("."))}${hasToken() ? ', bearer_token="TOKEN"' : ""}${location.protocol === "https:" ? "" : ", require_https=False"})`,
    `rows = catalog.scan_table(${parts.map(encodeURIComponent).map(python).join(", ")}).head(10).collect()`,
  ],
  "iceberg-rest": ([tenant, namespace, name]) => [`URI: ${address("iceberg")}`, `Warehouse: ${tenant}`, `Namespace: ${namespace}`, `Table: ${name}`],
  unity: ([tenant, namespace, name]) => [`URI: ${address("api/2.1/unity-catalog")}`, `Catalog: ${tenant}`, `Schema: ${namespace}`, `Table: ${name}`],
};

/** @param {string} engine @param {string} name @param {Current | null} current */
async function textFor(engine, name, current) {
  const parts = partsOf(current ? `${name}_current` : name);
  if (engine in OWN_TEXTS) {
    if (current?.isHidden) throw new Error(`In the catalogs, the topic ${parts[2]} has this table's name.`);
    return OWN_TEXTS[engine](parts).join("\n");
  }
  const query = new URLSearchParams({ for: engine, name: parts[2].replace(/\W/g, "_") });
  if (current) query.set("current", "true");
  return getText(`${topicRoute(name)}/ddl?${query}`);
}

/** @param {{text?: string, failure?: string, note?: string}} content */
function draw({ text, failure, note }) {
  copy.disabled = !text;
  if (text !== byId("recipe").querySelector("pre")?.textContent) copy.textContent = "Copy";
  show("recipe", [...(note ? [quiet(note)] : []), failure ? problem(failure) : element("pre", {}, text ?? "")]);
}

async function fill() {
  if (!topic) return;
  const { name, columns, hasIceberg } = topic;
  const current = whichTable.value === "current" ? topic.current : null;
  const { version } = current ?? topic;
  const engine = choice.value;
  const subject = JSON.stringify([name, engine, hasIceberg, current?.isHidden, version === null]);
  const age = Date.now() - asked.at;
  const isStale = asked.failed ? age > RETRY_MILLIS : version !== asked.version && age > RENEWAL_MILLIS;
  if (subject === asked.subject && (asked.isRunning || (columns === asked.columns && !isStale))) return;
  if (subject !== asked.subject) draw({ note: "Loading…" });
  asked = { subject, columns, version, at: Date.now(), failed: false, isRunning: version !== null };
  const own = asked;
  if (version === null) return draw({ note: `The topic has no ${current ? "current " : ""}table yet.` });
  const note = !hasIceberg && NEED_ICEBERG.includes(engine) ? "This needs the topic's policy Iceberg, which is off." : "";
  const content = await textFor(engine, name, current).then(
    (text) => ({ text, note }),
    (error) => ({ failure: String(error.message) }),
  );
  own.isRunning = false;
  own.failed = "failure" in content;
  if (own === asked) draw(content);
}

/** `columns` changes whenever the table's columns may have. @param {Chosen} chosen */
export function showEngines(chosen) {
  topic = chosen;
  whichTable.hidden = !chosen.current;
  fill();
}

/** Drops all that was asked for the last topic. */
export function forgetEngines() {
  topic = undefined;
  asked = { ...asked, subject: "" };
  copy.disabled = true;
}

choice.addEventListener("change", fill);
whichTable.addEventListener("change", fill);
copy.addEventListener("click", async () => {
  const text = byId("recipe").querySelector("pre");
  if (text) copy.textContent = await copyText(text);
});
