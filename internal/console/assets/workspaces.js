import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { count, moment, size } from "./format.js";
import { icon } from "./icons.js";
import { to } from "./routes.js";
import { session } from "./session.js";
import { ask, badge, button, empty, heading, more, nameInput, region, table } from "./widgets.js";

const pageRows = 100;

/** @param {Berth.Workspace} workspace */
export const labelsOf = (workspace) => Object.entries(workspace.labels).map(([key, value]) => `${key}=${value}`);

/** @param {Berth.Workspace} workspace */
const row = (workspace) => h("tr", "",
  h("td", "grow", h("div", "named", h("a", { class: "row-link name", href: to.timeline(workspace.name) }, workspace.name), labelsOf(workspace).map((label) => badge(label)))),
  h("td", "number wide-only", count(workspace.revision)), h("td", "number wide-only", count(workspace.entries)),
  h("td", "number", size(workspace.bytes)), h("td", "number muted", moment(workspace.updated)));

function askForName() {
  const input = nameInput();
  ask({ title: "Open a new workspace", text: "Its first command creates it.", verb: "Open", input, action: () => (location.hash = to.timeline(input.value.trim())) });
}

/** @param {AbortSignal} signal @param {HTMLInputElement} filter */
async function listing(signal, filter) {
  /** @type {Berth.Workspaces} */
  let page = await get("/workspaces", {}, signal);
  const all = [...page.workspaces];
  if (!all.length && !page.cursor) {
    return empty("workspaces", "No workspaces yet", !session.readOnly && [h("p", "", "Bring a project in, and it shows here."), h("pre", "snippet", "berth import -w demo .")]);
  }
  const [element, body] = [h("div"), h("tbody")];
  let shown = pageRows;
  const matching = () => all.filter((workspace) => [workspace.name, ...labelsOf(workspace)].some((text) => text.toLowerCase().includes(filter.value.trim().toLowerCase())));
  const none = empty("workspaces", "No workspace matches");
  const draw = () => {
    const found = matching().sort((a, b) => Date.parse(b.updated) - Date.parse(a.updated));
    fill(body, found.slice(0, shown).map(row));
    none.hidden = found.length > 0;
    return found.length > shown || Boolean(page.cursor);
  };
  const rest = more("Show more", async () => {
    if ((shown += pageRows) > matching().length && page.cursor) {
      page = await get("/workspaces", { cursor: page.cursor }, signal);
      all.push(...page.workspaces);
    }
    return draw();
  });
  filter.addEventListener("input", () => (rest.hidden = !draw()));
  rest.hidden = !draw();
  return fill(element, table([["Name"], ["Revision", "number wide-only"], ["Entries", "number wide-only"], ["Size", "number"], ["Changed", "number"]], body), none, rest);
}

/** @param {AbortSignal} signal */
export function workspacesPage(signal) {
  const filter = h("input", { type: "search", "aria-label": "Filter by name or label", placeholder: "Filter by name or label" });
  const scope = session.status?.token?.workspaces?.join(", ");
  return [
    heading("Workspaces", scope ? `This token is for ${scope}` : "Durable, versioned file trees", filter, !session.readOnly && button([icon("plus"), "New"], askForName)),
    region(signal, () => listing(signal, filter), "card"),
  ];
}
