// A workspace's timeline. Its history has only what changed files, so the jobs that did not come from the decision log.
import { events, get, jobPath, passing, refused, serverTime, workspacePath } from "./api.js";
import { arrange, fill, h } from "./dom.js";
import { repeat } from "./live.js";
import { runBox } from "./run.js";
import { session } from "./session.js";
import { Step, whyUnknown } from "./step.js";
import { button, empty, failure, more, region } from "./widgets.js";

const pageSteps = 25;
// A timeline that is left open on a busy workspace starts afresh past this many new steps.
const maxNewSteps = 500;
// The first job's decision comes before its workspace does, and clocks differ.
const slack = 5000;

/** @typedef {{cursor?: string | number, oldest: number}} Source Without a cursor it has no more. */

class Timeline {
  /** @type {Map<string, Step>} */
  steps = new Map();
  /** @type {Source} */
  revisions = { oldest: Infinity };
  /** @type {Source} */
  decisions = { oldest: Infinity };
  /** No revision up to this one is missing, but for the older pages. */
  latestRevision = 0;
  /** How many steps there may be. */
  limit = Infinity;
  auditDenied = false;
  list = h("ol", { class: "timeline", "aria-label": "Timeline" });
  nothing = empty("prompt", "Nothing has happened here yet", h("p", "", "Each command shows with its output and what it changed."));
  older = more("Show older", () => this.loadOlder());

  /** @param {AbortSignal} signal @param {import("./actions.js").Shown} workspace */
  constructor(signal, workspace) {
    this.signal = signal;
    this.workspace = workspace;
    this.since = new Date((workspace.created ? Date.parse(workspace.created) : serverTime()) - slack).toISOString();
    this.opened = new Date(serverTime() - slack).toISOString();
  }

  /** @param {string} key @param {import("./step.js").Facts} facts @param {Partial<import("./step.js").Facts>} news For a step that is known. */
  add(key, facts, news) {
    const step = this.steps.get(key) ?? new Step(this.signal, this.workspace, facts, () => this.catchUp().catch(() => {}));
    this.steps.set(key, step);
    step.update(news);
    return step;
  }

  /** @param {Berth.Revision} revision */
  addRevision({ job, ...facts }) {
    const taken = this.steps.get(job ?? "")?.facts.revision ?? facts.revision; // A service makes many.
    if (job && taken === facts.revision) this.add(job, { job, ...facts }, { revision: facts.revision, time: facts.time });
    else this.add(`r${facts.revision}`, facts, {});
  }

  /** @param {Berth.Decision} decision */
  addDecision({ timestamp: time, input: { exec, caller }, result: { allow, status = "denied", reason = "", backend } }) {
    if (!exec) return;
    const { job, command } = exec;
    const refusal = !allow && !exec.escalation && { refused: true, result: { job, workspace: this.workspace.name, status, reason, changes: [] } };
    this.add(job, { time, job, command, backend, caller: caller.name, ...refusal }, this.steps.get(job)?.facts.revision ? { command } : { command, time });
  }

  /** @param {import("./bytes.js").Query} query @returns {Promise<Berth.Log>} */
  log = (query) => get(`${workspacePath(this.workspace.name)}/log`, query, this.signal).catch((error) => (refused(error, "no_workspace") ? { revisions: [] } : Promise.reject(error)));

  /** Policy may allow the history and not the decisions. @param {import("./bytes.js").Query} query @returns {Promise<Berth.Audit>} */
  async audit(query) {
    const page = this.auditDenied || (await get("/audit", { workspace: this.workspace.name, action: "exec", since: this.since, ...query }, this.signal).catch((error) => {
      if (!(this.auditDenied = refused(error, "denied"))) throw error;
    }));
    return this.auditDenied ? { events: [] } : page;
  }

  async loadRevisions() {
    const { revisions, next } = await this.log({ limit: pageSteps, revision: this.revisions.cursor });
    revisions.forEach((revision) => revision.revision && this.addRevision(revision));
    this.latestRevision = Math.max(this.latestRevision, revisions[0]?.revision ?? 0);
    this.revisions = { cursor: next, oldest: Date.parse(revisions.at(-1)?.time ?? "") || this.revisions.oldest };
  }

  async loadDecisions() {
    const { events, cursor } = await this.audit({ latest: pageSteps, cursor: this.decisions.cursor });
    events.forEach((event) => this.addDecision(event));
    this.decisions = { cursor, oldest: Date.parse(events.at(-1)?.timestamp ?? "") || this.decisions.oldest };
  }

  // Steps before this time are held back, since one of the sources has not been read so far.
  get horizon() {
    return Math.max(...[this.revisions, this.decisions].map(({ cursor, oldest }) => (cursor ? oldest : -Infinity)));
  }

  get full() {
    return this.steps.size > this.limit;
  }

  async loadOlder() {
    this.limit += 2 * pageSteps;
    const { horizon } = this;
    await Promise.all([
      this.revisions.cursor && this.revisions.oldest >= horizon && this.loadRevisions(),
      this.decisions.cursor && this.decisions.oldest >= horizon && this.loadDecisions(),
    ]);
    this.draw();
    return !this.older.hidden;
  }

  draw() {
    const { horizon } = this;
    const timeOf = (/** @type {Step} */ step) => Date.parse(step.facts.time);
    const steps = [...this.steps.values()].filter((step) => timeOf(step) >= horizon || step.details.open || step.facts.status);
    steps.sort((a, b) => timeOf(b) - timeOf(a) || (b.facts.revision ?? 0) - (a.facts.revision ?? 0));
    arrange(this.list, steps.map((step) => step.element));
    this.nothing.hidden = steps.length > 0;
    this.older.hidden = horizon === -Infinity;
  }

  async noteJobsUnderWay() {
    /** @type {Berth.Jobs} */
    const { jobs } = await get("/jobs", { workspace: this.workspace.name }, this.signal).catch((error) => (refused(error, "denied") ? { jobs: [] } : Promise.reject(error)));
    const listed = new Set(jobs.map(({ job }) => job));
    for (const [key, step] of this.steps) if (step.facts.status && !listed.has(key) && !step.details.open) step.update({ status: undefined });
    for (const { job, status, submitted: time, command, caller, backend } of jobs) this.add(job, { job, time, command, caller }, { status, backend });
  }

  /** @param {Step} step */
  async fetchResult(step) {
    // An offset past the end leaves out all the output. A job that turns out to be running is asked about again later.
    const signal = AbortSignal.any([this.signal, AbortSignal.timeout(3000)]);
    try {
      for await (const { name, data } of events(`${jobPath(step.facts.job ?? "")}/events`, { query: { offset: Number.MAX_SAFE_INTEGER }, signal })) {
        if (name === "result") return step.update({ result: data });
      }
    } catch (error) {
      if (!signal.aborted && !passing(error)) step.update({ unknown: whyUnknown(error) });
    }
  }

  async fetchResults() {
    const wanting = [...this.steps.values()].filter(({ facts, element }) => element.parentNode && facts.job && !facts.result && !facts.status && !facts.unknown);
    wanting.sort((a, b) => Date.parse(a.facts.time) - Date.parse(b.facts.time));
    const drain = async () => {
      for (let step; !this.signal.aborted && (step = wanting.pop()); ) await this.fetchResult(step);
    };
    await Promise.all([drain(), drain(), drain()]);
  }

  async catchUp() {
    const known = this.latestRevision;
    const newest = await this.log({ limit: 5 });
    for (let page = newest; ; page = await this.log({ limit: 100, revision: page.next })) {
      const fresh = page.revisions.filter(({ revision }) => revision > known);
      fresh.forEach((revision) => this.addRevision(revision));
      if (!page.next || fresh.length < page.revisions.length || this.full) break;
    }
    this.latestRevision = Math.max(this.latestRevision, newest.revisions[0]?.revision ?? 0);
    await this.noteJobsUnderWay();
    this.draw();
  }
}

/** @param {AbortSignal} outer @param {import("./actions.js").Shown} workspace @param {string | undefined} job A job to open. */
export function timelineTab(outer, workspace, job) {
  const element = h("div", "card");
  /** @type {Timeline} */
  let timeline;

  function start() {
    const restart = new AbortController();
    const signal = AbortSignal.any([outer, restart.signal]);
    const t = (timeline = new Timeline(signal, workspace));
    const stop = (/** @type {unknown} */ error) => {
      restart.abort();
      fill(element, failure(error, start));
    };
    const again = () => (restart.abort(), start());
    const paused = h("p", { class: "more", hidden: true }, button("More have come: show the latest", again));
    fill(element, region(signal, async () => {
      await Promise.all([t.loadRevisions(), t.loadDecisions(), t.noteJobsUnderWay()]);
      t.limit = t.steps.size + maxNewSteps;
      if (job && !t.steps.has(job)) (await t.audit({ job, latest: 1 })).events.forEach((event) => t.addDecision(event));
      const wanted = t.steps.get(job ?? "");
      if (wanted) wanted.details.open = true;
      t.draw();
      setTimeout(() => wanted?.summary.focus());
      repeat(signal, 1500, async () => {
        if (!t.full) await t.catchUp().then(() => t.fetchResults());
        else if (t.list.querySelector("details[open]")) paused.hidden = false;
        else again();
      }, 0).catch(stop);
      /** @type {number | undefined} */
      let cursor;
      repeat(signal, 200, async () => {
        const page = await t.audit({ follow: true, since: t.opened, cursor });
        cursor = page.cursor;
        page.events.forEach((event) => t.full || t.addDecision(event));
        t.draw();
        return t.auditDenied || t.full;
      }).catch(stop);
      return [paused, t.list, t.nothing, t.older];
    }));
  }
  start();

  /** @param {string} command @param {Berth.Result} result */
  const started = (command, result) => {
    const { job, status, backend } = result;
    const facts = status === "running" ? { status } : { result, refused: !backend };
    timeline.add(job, { time: new Date(serverTime() + 1000).toISOString(), job, command, backend, caller: session.status?.caller }, facts).details.open = true;
    timeline.draw();
    timeline.catchUp().catch(() => {}); // The next round reports it.
  };
  return [!session.readOnly && runBox(workspace.name, started), element];
}
