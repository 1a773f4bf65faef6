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
    const info = await describe();
    const [facts, fork] = [h("div", "named"), h("span", "", forkButton(name))];
    const show = (/** @type {Berth.Workspace | undefined} */ latest) => {
      refresh(facts, factsOf(latest));
      fork.hidden = !latest;
    };
    show(info);
    const tabs = [["Timeline", to.timeline(name)], ["Files", to.files(name)], ["Decisions", to.decisionsOf(name)]];
    const chosen = { files: 1, decisions: 2 }[tab ?? ""] ?? 0;
    const content = h("div", "stack", [
      () => timelineTab(signal, name, info?.created, query.job),
      () => (info ? filesTab(signal, info, query) : h("div", "card", empty("dir", "No files yet"))),
      () => decisionLog(signal, name, query),
    ][chosen]());
    repeat(signal, 2000, async () => show(await describe())).catch((error) => fill(content, failure(error)));
    return [
      heading(name, facts, fork),
      h("nav", { class: "tabs", "aria-label": "Workspace" }, tabs.map(([label, href], i) => h("a", { href, "aria-current": i === chosen && "page" }, label))),
      content,
    ];
  }, "stack");
}
