// One step of a timeline: a job, a revision, or a job with the revision that it made.
import { forkButton, killButton, undoButton } from "./actions.js";
import { refused } from "./api.js";
import { changeList, revisionChanges } from "./changes.js";
import { block, fill, h, refresh } from "./dom.js";
import { counted, duration, firstLine, moment } from "./format.js";
import { icon } from "./icons.js";
import { statusBadge, toneOf, underWay } from "./outcome.js";
import { outputPane } from "./output.js";
import { to } from "./routes.js";
import { backendTag, badge, messageOf } from "./widgets.js";

/**
 * @typedef {object} Facts
 * @property {string} time
 * @property {string} command
 * @property {string} [job]
 * @property {string} [caller]
 * @property {string} [backend]
 * @property {number} [revision] It comes only from the workspace's own history.
 * @property {string} [status] While the job is under way.
 * @property {Berth.Result} [result]
 * @property {boolean} [refused] The job never started.
 * @property {string} [unknown] Why there is no result to be had.
 */

/** @param {unknown} error */
export const whyUnknown = (error) => (refused(error, "no_job") ? "Its output and result are no longer kept." : messageOf(error));

/** @param {string} title @param {import("./dom.js").Child[]} content */
const part = (title, ...content) => h("section", "part", h("h3", "", title), ...content);

export class Step {
  /** @param {AbortSignal} signal @param {import("./actions.js").Shown} workspace @param {Facts} facts @param {() => void} changed Has the timeline look for news. */
  constructor(signal, workspace, facts, changed) {
    this.signal = signal;
    this.workspace = workspace;
    this.facts = facts;
    this.changed = changed;
    this.summary = h("summary");
    this.details = h("details", { toggle: () => this.#toggled() }, this.summary);
    this.element = h("li", "step", this.details);
    this.update({});
  }

  /** It is set while the step is open. @type {{close: () => void, redraw: () => void} | undefined} */
  #body;

  /** @param {Partial<Facts>} news */
  update(news) {
    const { time, command, job, caller, backend, revision, status, result } = Object.assign(this.facts, news);
    const outcome = result ?? (status ? { status } : undefined);
    const tone = outcome ? toneOf(outcome) : "";
    const mark = job ? /** @type {const} */ ({ good: "check", bad: "cross", warn: "stop", busy: "clock", "": "prompt" })[tone] : "edit";
    const notes = [backendTag(result?.backend ?? backend), caller, result?.duration_ms && duration(result.duration_ms), result?.changes.length && counted(result.changes.length, "change")];
    refresh(this.summary,
      h("span", `mark ${tone}`, icon(mark)),
      h("span", "step-text", h("span", "mono clip", firstLine(command)), h("span", "notes", notes.map((note) => (note ? h("span", "", note) : null)))),
      h("span", "step-state", outcome && statusBadge(outcome), revision ? badge(`r${revision}`, "") : null), h("span", "muted wide-only", moment(time)), icon("chevron"));
    this.#body?.redraw();
  }

  #toggled() {
    this.#body?.close();
    this.#body = undefined;
    if (!this.details.open) return;
    const opening = new AbortController();
    const signal = AbortSignal.any([this.signal, opening.signal]);
    const [about, changes, actions] = [h("div", "about"), h("div"), h("div", "actions")];
    const { command, job } = this.facts;
    const line = this.summary.querySelector(".clip");
    const cut = firstLine(command) !== command.trim() || (line && line.scrollWidth > line.clientWidth);
    const body = h("div", "step-body", about, cut && part("Command", h("pre", { class: "snippet", tabindex: 0 }, block(command))),
      job && !this.facts.refused && this.#output(signal, job), changes, actions);
    let drawn = "";
    const redraw = () => {
      refresh(about, this.#about());
      const { revision, result, status } = this.facts;
      const state = `${revision} ${!revision && result?.changes.length} ${!result && Boolean(status)}`;
      if (state === drawn) return;
      drawn = state;
      if (actions.contains(document.activeElement)) this.summary.focus();
      fill(changes, this.#changes(signal));
      fill(actions, this.#actions());
    };
    this.#body = { redraw, close: () => (opening.abort(), body.remove()) };
    this.details.append(body);
    redraw();
  }

  /** @param {AbortSignal} signal @param {string} job */
  #output(signal, job) {
    const { element, ended } = outputPane(signal, job);
    const section = part("Output", element);
    ended.then((result) => {
      if (!result) return;
      const awaited = !this.facts.result;
      this.update({ result });
      if (awaited) this.changed();
    }, (error) => {
      section.remove();
      this.update({ unknown: whyUnknown(error) });
    });
    return section;
  }

  #about() {
    const { result, unknown } = this.facts;
    if (!result) return unknown && h("p", "muted", unknown);
    const { status, backend, reason, escalation, kept_in: keptIn, service, warnings = [], value } = result;
    return [
      h("p", "", h("b", "", status === "exited" ? `Why ${backend}: ` : `${status[0].toUpperCase()}${status.slice(1)}: `), escalation && status === "exited" && `the ${escalation.from} gave up: `, reason),
      keptIn && h("p", "", "Its changes are kept in ", h("a", { href: to.timeline(keptIn) }, keptIn), "."),
      service && h("p", "", "It left ", h("a", { href: to.timeline(this.workspace.name, { job: service }) }, "a service"), " running."),
      ...warnings.map((warning) => h("p", "notice", warning)),
      value !== undefined && part("Value", h("pre", { class: "snippet", tabindex: 0 }, block(JSON.stringify(value, null, 2).slice(0, 64 << 10)))),
    ];
  }

  /** @param {AbortSignal} signal */
  #changes(signal) {
    const { revision, result } = this.facts;
    if (revision) return part("Changes", revisionChanges(signal, this.workspace.name, revision));
    return result?.changes.length ? part(result.revision === result.base ? "Changes that were not committed" : "Changes", changeList(result.changes)) : null;
  }

  #actions() {
    const { command, job, revision, status, result } = this.facts;
    return [
      job && !result && status && underWay({ status }) && killButton(job),
      ...(revision ? [
        undoButton(this.workspace, revision, command, this.changed), forkButton(this.workspace, revision),
        h("a", { class: "button", href: to.files(this.workspace.name, { revision }) }, icon("dir"), "Browse files"),
      ] : []),
      job && h("a", { class: "mono muted job-id", href: to.decisions({ job }), title: "Show this job's decisions" }, job),
    ];
  }
}
