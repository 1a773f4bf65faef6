import { queryString } from "./bytes.js";
import { session } from "./session.js";

export class Refusal extends Error {
  /** @param {{code: string, message: string}} error */
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

/** @param {unknown} error @param {string[]} codes */
export const refused = (error, ...codes) => error instanceof Refusal && codes.includes(error.code);

/** Reports whether asking again may help. @param {unknown} error */
export const passing = (error) => refused(error, "offline", "unavailable", "storage", "busy");

const offline = () => new Refusal({ code: "offline", message: "The server cannot be reached." });

let clockOffset = 0;

/** Returns the server's time, to within a second or so. The browser's clock may be far off. */
export const serverTime = () => Date.now() + clockOffset;

/** @typedef {{method?: string, query?: import("./bytes.js").Query, body?: object, headers?: Record<string, string>, token?: string, signal?: AbortSignal}} Options */

/** @param {string} path Below /v1. @param {Options} options */
export async function request(path, { method = "GET", query = {}, body, headers, token, signal } = {}) {
  const used = session.current;
  const response = await fetch(`/v1${path}${queryString(query)}`, {
    method, signal, body: body && JSON.stringify(body), cache: "no-store", credentials: "same-origin",
    headers: { ...headers, Authorization: `Bearer ${token ?? used?.token}` },
  }).catch((error) => Promise.reject(signal?.aborted ? error : offline()));
  clockOffset = Date.parse(response.headers.get("Date") ?? "") - Date.now() || 0;
  if (response.ok) return response;
  const reply = await response.json().catch(() => undefined);
  const refusal = new Refusal(reply?.error ?? { code: "unavailable", message: `The server answered with the status ${response.status}.` });
  if (response.status === 401 && !token && used && used === session.current) session.set(undefined, refusal.message);
  throw refusal;
}

/** @param {string} path @param {import("./bytes.js").Query} query @param {AbortSignal} signal @returns {Promise<any>} */
export const get = async (path, query, signal) => (await request(path, { query, signal })).json().catch((error) => Promise.reject(signal.aborted ? error : offline()));

/** @param {string} path @param {object} body @param {string} [token] @returns {Promise<any>} */
export const post = async (path, body = {}, token) => (await request(path, { method: "POST", body, token })).json();

/** @param {string} name */
export const workspacePath = (name) => `/workspaces/${encodeURIComponent(name)}`;

/** @param {string} job */
export const jobPath = (job) => `/jobs/${encodeURIComponent(job)}`;

/** @param {Response} response @param {AbortSignal} signal */
async function* chunks(response, signal) {
  const reader = /** @type {ReadableStream<Uint8Array<ArrayBuffer>>} */ (response.body).getReader();
  try {
    for (;;) {
      const { done, value } = await reader.read().catch((error) => Promise.reject(signal.aborted ? error : offline()));
      if (done) return;
      yield value;
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

/** Reads a reply up to a limit. @param {string} path @param {Options & {signal: AbortSignal}} options @param {number} limit */
export async function readStart(path, options, limit) {
  const parts = [];
  let length = 0;
  for await (const chunk of chunks(await request(path, options), options.signal)) {
    parts.push(chunk);
    if ((length += chunk.length) > limit) break;
  }
  return { bytes: new Uint8Array(await new Blob(parts).slice(0, limit).arrayBuffer()), cut: length > limit };
}

/** Yields the gateway's server-sent events. EventSource cannot send a token. @param {string} path @param {Options & {signal: AbortSignal}} options */
export async function* events(path, options) {
  const decoder = new TextDecoder();
  let pending = "";
  for await (const chunk of chunks(await request(path, options), options.signal)) {
    const whole = (pending + decoder.decode(chunk, { stream: true })).split("\n\n");
    pending = whole.pop() ?? "";
    for (const event of whole) {
      const fields = Object.fromEntries(event.split("\n").map((line) => line.split(/: (.*)/s, 2)));
      if (fields.event === "error") throw new Refusal(JSON.parse(fields.data).error);
      if (fields.event) yield { name: String(fields.event), id: Number(fields.id), data: JSON.parse(fields.data) };
    }
  }
  throw offline();
}

/** Has the browser save a reply. It is typed as bytes, so that its URL is never a page. @param {string} path @param {Options} options @param {string} name */
export async function download(path, options, name) {
  const blob = await (await request(path, options)).blob();
  const href = URL.createObjectURL(blob.slice(0, blob.size, "application/octet-stream"));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10e3);
}
