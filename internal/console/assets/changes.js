// What a revision changed. Each file's patch is fetched when it is opened, so a huge import costs no more than an edit.
import { get, readStart, workspacePath } from "./api.js";
import { decode } from "./bytes.js";
import { add, block, fill, h } from "./dom.js";
import { count, size } from "./format.js";
import { icon } from "./icons.js";
import { to } from "./routes.js";
import { more, region } from "./widgets.js";

const [pageFiles, openFiles] = [50, 5];
const [maxPatchBytes, maxPatchLines] = [256 << 10, 1500];

/** @param {Berth.Change} change */
const title = ({ op, path }) => [h("span", { class: `op ${op}`, title: op }, op[0].toUpperCase()), h("span", "mono name", path)];

/** @param {string} patch */
function patchLines(patch) {
  const [rows, lines] = [/** @type {HTMLElement[]} */ ([]), patch.split("\n").slice(0, -1)];
  let [old, next, inHunk] = [0, 0, false];
  const row = (/** @type {string} */ kind, /** @type {string} */ text, /** @type {number[]} */ [before, after] = []) =>
    rows.push(h("div", { class: `line ${kind}`, "data-number": before || undefined }, h("span", { "data-number": after || undefined }), h("span", "", block(text))));
  for (const line of lines.slice(0, maxPatchLines)) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) [old, next, inHunk] = [Number(hunk[1]), Number(hunk[2]), true];
    else if (line.startsWith("diff ")) inHunk = false;
    if (hunk || line.startsWith("\\") || /^(old|new) mode /.test(line)) row("meta", line);
    else if (line.startsWith("Binary ")) row("meta", "The content is binary, or too large to compare.");
    else if (inHunk && line.startsWith("+")) row("added", line, [0, next++]);
    else if (inHunk && line.startsWith("-")) row("removed", line, [old++, 0]);
    else if (inHunk) row("", line, [old++, next++]);
  }
  const [added, removed] = ["added", "removed"].map((kind) => rows.filter((line) => line.classList.contains(kind)).length);
  return { rows, added, removed, cut: lines.length > maxPatchLines };
}

/** @param {AbortSignal} signal @param {string} workspace @param {number} revision @param {Berth.Difference} difference @param {boolean} open */
function fileChange(signal, workspace, revision, difference, open) {
  const { path, new: after } = difference;
  if ((after ?? difference.old)?.type === "dir") return h("div", "change", h("div", "change-title", title({ ...difference, path: `${path}/` })));
  const counts = h("span", "counts", after?.type === "file" && h("span", "muted", size(after.size)));
  const element = h("details", { class: "change", open }, h("summary", "change-title", icon("chevron"), title(difference), counts));
  const load = async () => {
    const patch = await readStart(`${workspacePath(workspace)}/patch`, { query: { path, revision: String(revision) }, signal }, maxPatchBytes);
    const { rows, added, removed, cut } = patchLines(decode(patch.bytes));
    const whole = !cut && !patch.cut;
    if (whole && added + removed) fill(counts, h("span", "add", `+${count(added)}`), h("span", "delete", `−${count(removed)}`));
    return [
      rows.length ? h("div", "code patch", rows) : whole && h("p", "footnote", "The file is empty."),
      !whole && h("p", "footnote", `The rest is left out: berth diff -w ${workspace} ${revision} has it all. `, after && h("a", { href: to.files(workspace, { path, revision }) }, "Open the file")),
    ];
  };
  element.addEventListener("toggle", () => element.append(region(signal, load)), { once: true });
  return element;
}

/** @param {AbortSignal} signal @param {string} workspace @param {number} revision */
export function revisionChanges(signal, workspace, revision) {
  return region(signal, async () => {
    const list = h("div", "changes");
    /** @type {Berth.Diff} */
    let page = await get(`${workspacePath(workspace)}/diff`, { revision: String(revision) }, signal);
    const next = async () => {
      if (!page.differences.length && page.cursor) page = await get(`${workspacePath(workspace)}/diff`, { revision: String(revision), cursor: page.cursor }, signal);
      const { differences } = page;
      // A directory goes without saying where the next entry is inside it.
      const shown = differences.slice(0, pageFiles).filter(({ path }, i) => !differences[i + 1]?.path.startsWith(`${path}/`));
      const open = !list.childElementCount && shown.length <= 2 * openFiles;
      add(list, shown.map((difference, i) => fileChange(signal, workspace, revision, difference, open && i < openFiles)));
      differences.splice(0, pageFiles);
      return differences.length > 0 || Boolean(page.cursor);
    };
    const unfinished = await next();
    return list.childElementCount || unfinished ? [list, unfinished && more("Show more files", next)] : h("p", "muted", "No file's content or mode differs.");
  });
}

/** Lists changes that no revision holds. @param {Berth.Change[]} changes */
export const changeList = (changes) => h("div", "changes",
  changes.slice(0, pageFiles).map((change) => h("div", "change", h("div", "change-title", title(change)))),
  changes.length > pageFiles && h("p", "footnote", `and ${count(changes.length - pageFiles)} more`));
