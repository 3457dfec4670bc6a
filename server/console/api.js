// Paths are relative, so that the console also works below a proxy's prefix.

const MAX_ROWS = 1000;
const MAX_ANSWER_CHARS = 16_000_000;
const TIMEOUT_SECONDS = 30;

export class Unauthorized extends Error {}

/** It lasts as long as the tab. People paste a header's whole value, too. @param {string} token */
export const rememberToken = (token) => sessionStorage.setItem("token", token.trim().replace(/^bearer\s+/i, ""));

export const forgetToken = () => sessionStorage.removeItem("token");

export const hasToken = () => Boolean(sessionStorage.getItem("token"));

/** @param {string} route @param {RequestInit} options */
async function request(route, options) {
  const headers = new Headers({ "Content-Type": "application/json" });
  const token = sessionStorage.getItem("token");
  if (token && !/^[!-~]+$/.test(token)) throw new Unauthorized("That is no token: it has a space, or a letter that no token has.");
  if (token) headers.set("Authorization", `Bearer ${token}`);
  const answer = await fetch(`lakebed/v1/${route}`, { ...options, headers }).catch((cause) => {
    throw new Error(cause.name === "TimeoutError" ? `The server has not answered in ${TIMEOUT_SECONDS} seconds.` : "The server cannot be reached.");
  });
  if (answer.ok) return answer;
  const body = await answer.json().catch(() => ({}));
  const reason = body.reason ?? `The server has answered ${answer.status}.`;
  throw answer.status === 401 ? new Unauthorized(reason) : new Error(reason);
}

/** @param {string} route @param {AbortSignal} [signal] */
export async function getText(route, signal) {
  const timeout = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
  return (await request(route, { signal: signal ? AbortSignal.any([signal, timeout]) : timeout })).text();
}

/** @param {string} route @param {AbortSignal} [signal] */
export const get = async (route, signal) => JSON.parse(await getText(route, signal));

/** Its tenant, namespace and own name. @param {string} topic */
export function partsOf(topic) {
  const [tenant, namespace, ...rest] = topic.replace("persistent://", "").split("/");
  return [tenant, namespace ?? "", rest.join("/")];
}

/** @param {string} topic */
export const shortName = (topic) => topic.replace("persistent://", "").replace(/^public\/default\//, "");

/** @param {string} topic */
export const topicRoute = (topic) => `persistent/${partsOf(topic).map(encodeURIComponent).join("/")}`;

/** @param {string} topic */
export const sqlName = (topic) =>
  partsOf(topic).map((part) => `"${part.replaceAll('"', '""')}"`).join(".");

/**
 * @typedef {string | null} Cell
 * @typedef {{header: string[], rows: Cell[][], hasMore: boolean}} Answer
 */

/**
 * The first rows of a query's answer. The server makes each value text, so a long keeps all its digits.
 * @param {string} query @param {AbortSignal} signal @returns {Promise<Answer>}
 */
export async function sql(query, signal) {
  const body = JSON.stringify({ query, format: "cells" });
  const answer = await request("sql", { method: "POST", body, signal });
  const reader = /** @type {ReadableStream} */ (answer.body).pipeThrough(new TextDecoderStream()).getReader();
  const lines = [];
  let unfinished = "";
  let chars = 0;
  while (lines.length <= MAX_ROWS + 1 && chars < MAX_ANSWER_CHARS) {
    const { done, value } = await reader.read().catch(() => {
      throw new Error("The connection to the server broke off during the answer.");
    });
    if (done) break;
    chars += value.length;
    const parts = (unfinished + value).split("\n");
    unfinished = parts.pop() ?? "";
    for (const part of parts) lines.push(JSON.parse(part));
  }
  await reader.cancel();
  const failure = lines.find((line) => !Array.isArray(line));
  if (failure) throw new Error(`The query failed after its first rows: ${failure.reason}`);
  const [header = [], ...rows] = lines;
  return { header, rows: rows.slice(0, MAX_ROWS), hasMore: rows.length > MAX_ROWS || chars >= MAX_ANSWER_CHARS };
}
