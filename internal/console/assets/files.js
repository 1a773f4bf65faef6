import { get, workspacePath } from "./api.js";
import { add, h } from "./dom.js";
import { moment, size } from "./format.js";
import { icon } from "./icons.js";
import { to } from "./routes.js";
import { fileActions, fileViewer } from "./viewer.js";
import { empty, more, region, table } from "./widgets.js";

const pageEntries = 200;

/** @param {string} path */
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

/** @param {number} mode */
const permissions = (mode) => Array.from("rwxrwxrwx", (letter, i) => (mode & (0o400 >> i) ? letter : "-")).join("");

/** @typedef {(path: string) => string} Linker */

/** @param {Berth.Entry} entry @param {Linker} link */
const row = ({ path, type, target, mode, size: bytes, mtime }, link) => h("tr", "",
  h("td", "grow", h("div", "file", icon(type), h("a", { class: "row-link name", href: link(path) }, baseName(path)), target && h("span", "muted name", "→ ", target))),
  h("td", "mono muted wide-only", permissions(mode)), h("td", "number", type === "file" && size(bytes)), h("td", "number muted wide-only", moment(mtime)));

/** Every page is of one revision, however the workspace changes. @param {AbortSignal} signal @param {string} workspace @param {Berth.Stat} directory @param {Linker} link */
async function listing(signal, workspace, { path, revision }, link) {
  const body = h("tbody");
  /** @type {string | undefined} */
  let cursor;
  const load = async () => {
    /** @type {Berth.Listing} */
    const page = await get(`${workspacePath(workspace)}/find`, { path, revision: String(revision), depth: 1, limit: pageEntries, cursor }, signal);
    // Directories can come first only where the page is the whole listing.
    if (!cursor && !page.cursor) page.entries.sort((a, b) => Number(b.type === "dir") - Number(a.type === "dir"));
    add(body, page.entries.map((entry) => row(entry, link)));
    return Boolean((cursor = page.cursor));
  };
  const unfinished = await load();
  if (!unfinished && !body.childElementCount) return empty("dir", "This directory is empty");
  return [table([["Name"], ["Mode", "wide-only"], ["Size", "number"], ["Modified", "number wide-only"]], body), unfinished && more("Show more", load)];
}

/** @param {AbortSignal} signal @param {Berth.Workspace} info @param {Record<string, string | undefined>} query */
export function filesTab(signal, { name: workspace, labels }, { path = "", revision }) {
  /** @type {Linker} */
  const link = (path) => to.files(workspace, { path, revision });
  const mounted = /^\/mnt(\/|$)/.test(path);
  const names = path.split("/").filter(Boolean).slice(Number(mounted));
  const crumbs = [mounted ? "/mnt" : "/workspace", ...names].flatMap((name, i) => [
    i > 0 && h("span", "muted", "/"),
    h("a", { class: "name", href: link([...(mounted ? ["/mnt"] : []), ...names.slice(0, i)].join("/")), "aria-current": i === names.length && "page" }, name),
  ]);
  const hasMounts = Object.keys(labels).some((key) => key.startsWith("mount."));
  const actions = h("div", "actions", hasMounts && h("a", { class: "button", href: link(mounted ? "" : "/mnt") }, icon("dir"), mounted ? "/workspace" : "/mnt"));
  const content = region(signal, async () => {
    /** @type {Berth.Stat} */
    const stat = await get(`${workspacePath(workspace)}/stat`, { path: path || ".", revision }, signal);
    if (stat.type === "dir") return listing(signal, workspace, stat, link);
    actions.replaceChildren(...fileActions(workspace, stat));
    return fileViewer(signal, workspace, stat);
  });
  return [
    revision && h("p", "notice", `These are the files at revision ${revision}. `, h("a", { href: to.files(workspace, { path }) }, "Go to the latest")),
    h("section", "card", h("header", "", h("nav", { class: "crumbs mono", "aria-label": "Path" }, crumbs), actions), content),
  ];
}
