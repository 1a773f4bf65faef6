import { get, serverTime } from "./api.js";
import { arrange, block, fill, h } from "./dom.js";
import { firstLine, moment } from "./format.js";
import { icon } from "./icons.js";
import { repeat } from "./live.js";
import { to } from "./routes.js";
import { backendTag, backends, badge, button, empty, failure, heading, more, region, select } from "./widgets.js";

const pageRows = 50;
// Past this many new rows the log stops following, and offers to start again.
const maxNewRows = 1000;

/** @typedef {Record<string, string | undefined>} Query */

/** @param {Berth.Decision["input"]} input */
function subjectOf({ host, port, exec, operation, target, path }) {
  if (host) return `${host}:${port}`;
  return firstLine(exec ? exec.command : [operation, target, path].filter(Boolean).join(" "));
}

/** @param {Berth.Decision} decision */
function reasonOf({ input: { action, exec }, result: { allow, reason } }) {
  const escalation = action === "exec" && !exec?.service && exec?.escalation;
  return `${escalation ? `the ${escalation.from} gave up: ` : ""}${reason || (allow ? "no rule denies it" : "policy gave no reason")}`;
}

/** @param {Berth.Decision} decision */
function particulars(decision) {
  const { input: { caller, workspace, exec }, bundles, decision_id: id } = decision;
  /** @type {[string, import("./dom.js").Child][]} */
  const facts = [
    ["Reason", reasonOf(decision)], ["Time", new Date(decision.timestamp).toLocaleString()], ["Caller", `${caller.name}, of ${caller.tenant}`],
    ["Workspace", workspace.name && h("a", { href: to.timeline(workspace.name) }, workspace.name)],
    ["Job", exec && h("a", { class: "mono", href: to.timeline(workspace.name, { job: exec.job }) }, exec.job)],
    ["Policy", h("span", "mono", bundles.berth.revision)], ["Decision", h("span", "mono", id)],
  ];
  return h("div", "decision-body",
    h("dl", "facts", facts.flatMap(([name, value]) => (value ? [h("dt", "", name), h("dd", "", value)] : []))),
    h("pre", { class: "snippet", tabindex: 0, "aria-label": "The logged event" }, block(JSON.stringify(decision, null, 2))));
}

/** @param {Berth.Decision} decision */
function row(decision) {
  const { input, result } = decision;
  const outcome = result.allow ? backendTag(result.backend) || badge("allowed", "good") : badge(result.status ?? "denied", "bad");
  const details = h("details", "", h("summary", "",
    h("span", "muted when", moment(decision.timestamp)), h("span", "outcome", outcome),
    h("span", "step-text", h("span", "mono clip", h("span", "action", input.action), subjectOf(input)), h("span", "muted clip", reasonOf(decision))),
    h("span", "step-text who wide-only", h("span", "clip", input.workspace.name || "–"), h("span", "muted clip", input.caller.name)), icon("chevron")));
  details.addEventListener("toggle", () => details.append(particulars(decision)), { once: true });
  return h("li", "decision", details);
}

/** @param {AbortSignal} signal @param {Query} filter @param {() => void} restart */
async function rows(signal, filter, restart) {
  const list = h("ol", { class: "decisions", "aria-label": "Decisions" });
  const nothing = empty("shield", "No decisions to show", h("p", "", "Every job, connection and administrative call is logged here, and every refusal."));
  /** @type {Map<string, {time: number, element: HTMLElement}>} */
  const known = new Map();
  const show = (/** @type {Berth.Decision[]} */ events) => {
    for (const event of events) if (!known.has(event.decision_id)) known.set(event.decision_id, { time: Date.parse(event.timestamp), element: row(event) });
    arrange(list, [...known.values()].sort((a, b) => b.time - a.time).map(({ element }) => element));
    nothing.hidden = known.size > 0;
  };
  /** @type {number | undefined} */
  let before;
  const loadOlder = async () => {
    /** @type {Berth.Audit} */
    const page = await get("/audit", { ...filter, latest: pageRows, cursor: before }, signal);
    show(page.events);
    return Boolean((before = page.cursor));
  };
  const asked = serverTime();
  const unfinished = await loadOlder();

  const paused = h("p", { class: "more", hidden: true }, button("More have come: show the latest", restart));
  const since = new Date(Math.max(0, ...[...known.values()].map(({ time }) => time)) || asked - 5000).toISOString();
  /** @type {number | undefined} */
  let cursor;
  let room = maxNewRows;
  repeat(signal, 500, async () => {
    /** @type {Berth.Audit} */
    const page = await get("/audit", { ...filter, follow: true, since, cursor }, signal);
    show(page.events.slice(0, room));
    cursor = page.cursor;
    paused.hidden = (room -= page.events.length) > 0;
    return room <= 0;
  }).catch((error) => list.before(failure(error, restart)));
  return [paused, list, nothing, unfinished && more("Show older", loadOlder)];
}

/** @param {AbortSignal} outer @param {string | undefined} workspace @param {Query} query */
export function decisionLog(outer, workspace, query) {
  const choices = (/** @type {string} */ name, /** @type {string[]} */ values) =>
    select(name[0].toUpperCase() + name.slice(1), [["", `Any ${name}`], ...values.map((value) => /** @type {[string, string]} */ ([value, value]))], query[name]);
  const controls = {
    outcome: choices("outcome", ["allowed", "refused", "escalated"]),
    action: choices("action", ["exec", "commit", "read", "egress", "publish", "admin"]),
    backend: choices("backend", backends),
    caller: h("input", { type: "search", "aria-label": "Caller", placeholder: "Caller", value: query.caller }),
    job: h("input", { type: "search", "aria-label": "Job", placeholder: "Job", value: query.job }),
  };
  const content = h("div");
  let loading = new AbortController();
  const load = () => {
    const filter = Object.fromEntries(Object.entries(controls).map(([name, control]) => [name, control.value.trim()]));
    history.replaceState(null, "", workspace ? to.decisionsOf(workspace, filter) : to.decisions(filter));
    loading.abort();
    const signal = AbortSignal.any([outer, (loading = new AbortController()).signal]);
    fill(content, region(signal, () => rows(signal, { ...filter, workspace }, load)));
  };
  load();
  return h("section", "card", h("header", { class: "filters", role: "search", change: load }, Object.values(controls)), content);
}

/** @param {AbortSignal} signal @param {Query} query */
export const decisionsPage = (signal, query) => [
  heading("Decisions", "Why each job went where it did, and every refusal", h("span", "live", "Live")),
  decisionLog(signal, undefined, query),
];
