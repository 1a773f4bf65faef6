// The console's addresses. They are fragments, so the server and its logs see none of them.
import { queryString, unescape } from "./bytes.js";

/** @typedef {import("./bytes.js").Query} Query */

/** @param {string} name */
const workspace = (name) => `#/workspaces/${encodeURIComponent(name)}`;

export const to = {
  fleet: "#/",
  workspaces: "#/workspaces",
  /** @param {string} name @param {Query} query */
  timeline: (name, query = {}) => workspace(name) + queryString(query),
  /** @param {string} name @param {Query} query */
  files: (name, query = {}) => `${workspace(name)}/files${queryString(query)}`,
  /** @param {string} name @param {Query} query */
  decisionsOf: (name, query = {}) => `${workspace(name)}/decisions${queryString(query)}`,
  /** @param {Query} query */
  decisions: (query = {}) => `#/decisions${queryString(query)}`,
};

export function currentRoute() {
  const [path, search = ""] = location.hash.slice(1).split(/\?(.*)/s);
  /** @type {Record<string, string | undefined>} */
  const query = Object.fromEntries(search.split("&").map((pair) => pair.split(/=(.*)/s, 2).map(unescape)));
  return { path: path.split("/").filter(Boolean).map(unescape), query };
}
