import { get } from "./api.js";
import { chart } from "./chart.js";
import { fill, h, refresh } from "./dom.js";
import { count, duration, firstLine, moment } from "./format.js";
import { repeat } from "./live.js";
import { statusBadge } from "./outcome.js";
import { to } from "./routes.js";
import { session } from "./session.js";
import { backendTag, backends, badge, card, empty, failure, heading, region, table } from "./widgets.js";

const listedRows = 50;

/**
 * Returns a part of the page that keeps itself up to date, and fails alone.
 * @template Reply @param {AbortSignal} signal @param {string} path @param {(reply: Reply) => import("./dom.js").Child} render
 */
function liveList(signal, path, render) {
  return region(signal, async () => {
    const element = h("div", "", render(await get(path, {}, signal)));
    repeat(signal, 2000, async () => refresh(element, render(await get(path, {}, signal)))).catch((error) => fill(element, failure(error)));
    return element;
  });
}

/** @param {string} label @param {string} value @param {import("./dom.js").Child} note */
const tile = (label, value, note) => h("div", "card tile", h("dt", "", label), h("dd", "figure", value), h("dd", "muted", note));

/** @param {Berth.Activity} activity */
function tiles({ ended = {}, queued, running }) {
  const all = Object.values(ended);
  const [jobs, failed] = [all.reduce((sum, e) => sum + e.jobs, 0), all.reduce((sum, e) => sum + e.failed, 0)];
  const [busiest, times] = Object.entries(ended).sort(([, a], [, b]) => b.jobs - a.jobs)[0] ?? [];
  const isolated = ended.isolate?.jobs ?? 0;
  return [
    tile("Jobs ended", count(jobs), failed ? `${count(failed)} did not run to their end` : jobs ? "all ran to their end" : "none in 15 minutes"),
    tile("Ran in the isolate", jobs ? `${Math.round((100 * isolated) / jobs)}%` : "–", `${count(jobs - isolated)} went to Linux`),
    tile(busiest ? `Median, ${busiest}` : "Median latency", times ? duration(times.median_ms) : "–", times ? `p95 ${duration(times.p95_ms)}` : "from request to result"),
    tile("Running now", count(running), queued ? `${count(queued)} more in the queue` : "the queue is empty"),
  ];
}

/** @param {AbortSignal} signal */
async function activityPanel(signal) {
  const figures = h("dl", "tiles");
  const partial = h("p", { class: "notice", hidden: true }, "There are more jobs than have been counted, so these figures are too low.");
  const jobs = chart(signal, { label: "Jobs by backend", kind: "bars", format: count, nothing: "No job has ended lately" });
  const latency = chart(signal, { label: "Latency", kind: "lines", format: duration, nothing: "Nothing to measure yet" });
  const queue = chart(signal, { label: "Queue", kind: "areas", format: count, nothing: "Nothing has waited or run" });
  const update = async () => {
    /** @type {Berth.Activity} */
    const activity = await get("/activity", {}, signal);
    const time = { start: Date.parse(activity.start), step: activity.step_ms };
    const of = (/** @type {string} */ backend, /** @type {keyof Berth.Ended} */ figure) => activity.steps.map((step) => step.ended?.[backend]?.[figure]);
    refresh(figures, tiles(activity));
    partial.hidden = !activity.partial;
    jobs.update({ ...time, series: backends.map((name) => ({ name, values: of(name, "jobs") })) });
    latency.update({ ...time, series: backends.map((name) => ({ name, values: of(name, "median_ms"), highs: of(name, "p95_ms") })) });
    queue.update({ ...time, series: /** @type {const} */ (["running", "queued"]).map((name) => ({ name, values: activity.steps.map((step) => step[name]) })) });
  };
  await update();
  const legend = (/** @type {string} */ unit, /** @type {string[]} */ names) => [h("span", "unit", unit), h("div", "legend", names.map(backendTag))];
  const element = h("div", "stack", partial, figures, card("Jobs by backend", legend("per 10 s", backends), jobs.element),
    h("div", "columns", card("Latency", legend("median to p95", backends), latency.element), card("Queue", legend("most at once", ["running", "queued"]), queue.element)));
  repeat(signal, 2000, update).catch((error) => fill(element, failure(error)));
  return element;
}

/** @param {Berth.Worker} worker */
function workerRow({ id, backend, slots, started, running = 0, draining, problem }) {
  // Only the operator is told when a worker started, or how busy it is.
  const load = started ? [h("meter", { value: running, max: slots, "aria-label": "Slots in use" }), `${running} / ${slots}`] : count(slots);
  return h("tr", "",
    h("td", "grow", h("div", "mono clip", id), problem && h("div", "muted", problem)),
    h("td", "", backendTag(backend)), h("td", "number wide-only", !problem && load),
    h("td", "", problem ? badge("unavailable", "bad") : draining ? badge("draining", "warn") : badge("ready", "good")));
}

/** @param {Berth.Status} status */
function workerTable({ workers }) {
  if (!workers.length) return empty("alert", "No worker is running", h("p", "", "Files and history still work. Jobs need an isolate-worker or a vm-worker."));
  const sorted = workers.toSorted((a, b) => Number(!a.problem) - Number(!b.problem) || backends.indexOf(a.backend) - backends.indexOf(b.backend) || a.id.localeCompare(b.id));
  return h("div", "scroll", table([["Worker"], ["Backend"], ["Slots", "number wide-only"], ["State"]], h("tbody", "", sorted.map(workerRow))));
}

/** @param {Berth.Jobs} page */
function jobTable({ jobs, cursor }) {
  if (!jobs.length && !cursor) return empty("clock", "Nothing is running");
  const rows = jobs.slice(0, listedRows).map((job) => h("tr", "",
    h("td", "grow", h("a", { class: "mono clip row-link", href: to.timeline(job.workspace, { job: job.job }) }, firstLine(job.command)), h("div", "muted clip", job.workspace, " · ", job.caller, " · ", moment(job.submitted))),
    h("td", "wide-only", backendTag(job.backend)), h("td", "", job.service_of ? badge("service", "busy") : statusBadge(job))));
  return h("div", "scroll", table([["Command"], ["Backend", "wide-only"], ["State"]], h("tbody", "", rows)),
    (cursor || jobs.length > listedRows) ? h("p", "more muted", "These are the oldest. berth jobs lists them all.") : null);
}

/** @param {AbortSignal} signal */
export function fleetPage(signal) {
  const scope = session.status?.token?.workspaces?.join(", ");
  // The operator's figures are of all tenants, and its list of jobs is not.
  const listed = !session.status?.token && h("span", "unit", `of the tenant ${session.status?.tenant}`);
  return [
    heading("Fleet", `The last 15 minutes, ${scope ? `in ${scope}` : session.status?.token ? `for the tenant ${session.status.tenant}` : "for all tenants"}`, h("span", "live", "Live")),
    region(signal, () => activityPanel(signal)),
    h("div", "columns", card("Workers", null, liveList(signal, "/status", workerTable)), card("Jobs under way", listed, liveList(signal, "/jobs", jobTable))),
  ];
}
