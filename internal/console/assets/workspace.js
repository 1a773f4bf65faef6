import { forkButton } from "./actions.js";
import { get, refused, workspacePath } from "./api.js";
import { decisionLog } from "./decisions.js";
import { fill, h, refresh } from "./dom.js";
import { filesTab } from "./files.js";
import { counted, moment, size } from "./format.js";
import { repeat } from "./live.js";
import { to } from "./routes.js";
import { timelineTab } from "./timeline.js";
import { badge, empty, failure, heading, region } from "./widgets.js";
import { labelsOf } from "./workspaces.js";

/** @param {Berth.Workspace | undefined} info */
const factsOf = (info) => (info
  ? [h("span", "", `Revision ${info.revision} · ${counted(info.entries, "entry", "entries")} · ${size(info.bytes)} · changed `, moment(info.updated)), ...labelsOf(info).map((label) => badge(label))]
  : "This workspace does not exist yet");

/** @param {AbortSignal} signal @param {string} name @param {string | undefined} tab @param {Record<string, string | undefined>} query */
export function workspacePage(signal, name, tab, query) {
  /** @returns {Promise<Berth.Workspace | undefined>} */
  const describe = () => get(workspacePath(name), {}, signal).catch((error) => (refused(error, "no_workspace") ? undefined : Promise.reject(error)));
  return region(signal, async () => {
    const [facts, fork, content] = [h("div", "named"), h("span"), h("div", "stack")];
    const tabs = [["Timeline", to.timeline(name)], ["Files", to.files(name)], ["Decisions", to.decisionsOf(name)]];
    const chosen = { files: 1, decisions: 2 }[tab ?? ""] ?? 0;
    let built = new AbortController();
    const build = (/** @type {Berth.Workspace | undefined} */ info) => {
      built.abort();
      built = new AbortController();
      const [tabSignal, workspace] = [AbortSignal.any([signal, built.signal]), { name, created: info?.created }];
      fill(fork, forkButton(workspace));
      fill(content, [
        () => timelineTab(tabSignal, workspace, query.job),
        () => (info ? filesTab(tabSignal, info, query) : h("div", "card", empty("dir", "No files yet"))),
        () => decisionLog(tabSignal, name, query),
      ][chosen]());
      return workspace;
    };
    /** @type {import("./actions.js").Shown | undefined} */
    let shown;
    const show = (/** @type {Berth.Workspace | undefined} */ info) => {
      refresh(facts, factsOf(info));
      fork.hidden = !info;
      // A timeline carries on when its first command makes the workspace.
      if (shown && !shown.created && tab !== "files") shown.created = info?.created;
      if (!shown || shown.created !== info?.created) shown = build(info);
    };
    show(await describe());
    repeat(signal, 2000, async () => show(await describe())).catch((error) => fill(content, failure(error)));
    return [
      heading(name, facts, fork),
      h("nav", { class: "tabs", "aria-label": "Workspace" }, tabs.map(([label, href], i) => h("a", { href, "aria-current": i === chosen && "page" }, label))),
      content,
    ];
  }, "stack");
}
