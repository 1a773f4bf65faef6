import { refused } from "./api.js";
import { block, fill, h } from "./dom.js";
import { icon } from "./icons.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./icons.js").Icon} Icon */

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error)).replace(/^[a-z]+(?= )/, (word) => word[0].toUpperCase() + word.slice(1));

export const toasts = h("div", { class: "toasts", role: "status" });

/** @param {string} message @param {"good" | "bad"} tone */
export function toast(message, tone = "good") {
  const element = h("div", `toast ${tone}`, icon(tone === "good" ? "check" : "alert"), h("span", "", message));
  toasts.append(element);
  setTimeout(() => element.remove(), 8000);
}

/** Returns a button that is busy while its action runs, and reports its failure. @param {Child} label @param {() => unknown} action @param {string} classes */
export function button(label, action, classes = "") {
  const element = h("button", { type: "button", class: `button ${classes}` }, label);
  element.addEventListener("click", async () => {
    if (element.ariaBusy) return; // Disabling it would drop the focus.
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      if (element.isConnected) toast(messageOf(error), "bad");
    }
    element.ariaBusy = null;
  });
  return element;
}

/** @param {Icon} name @param {string} title @param {Child[]} more */
export const empty = (name, title, ...more) => h("div", "empty", icon(name), h("p", "empty-title", title), ...more);

/** @param {unknown} error @param {() => unknown} [retry] */
export function failure(error, retry) {
  const denied = refused(error, "denied");
  const title = denied ? "Not allowed" : refused(error, "ENOENT", "ENOTDIR", "no_workspace", "no_revision", "not_found") ? "Not found" : "This could not be loaded";
  const element = empty(denied ? "shield" : "alert", title, h("p", "", block(messageOf(error))), retry && !denied && button("Try again", retry));
  element.role = "alert";
  return element;
}

const skeleton = () => h("div", { class: "skeleton", role: "progressbar", "aria-label": "Loading" }, h("i"), h("i"), h("i"));

/** Returns an element that shows that it is loading, and then its content or why it has none. @param {AbortSignal} signal @param {() => Promise<Child>} load */
export function region(signal, load, classes = "") {
  const element = h("div", classes);
  const attempt = async () => {
    fill(element, skeleton());
    try {
      fill(element, await load());
    } catch (error) {
      if (!signal.aborted) fill(element, failure(error, attempt));
    }
  };
  attempt();
  return element;
}

/** Returns a button that loads more until that returns false. @param {string} label @param {() => Promise<boolean>} load */
export function more(label, load) {
  /** @type {HTMLElement} */
  const element = h("div", "more", button(label, async () => (element.hidden = !(await load()))));
  return element;
}

/** @param {string} title @param {Child} subtitle @param {Child[]} actions */
export const heading = (title, subtitle, ...actions) =>
  h("div", "heading", h("div", "heading-text", h("h1", "", title), h("div", "subtitle", subtitle)), h("div", "actions", ...actions));

/** @param {string} title @param {Child} aside @param {Child[]} content */
export const card = (title, aside, ...content) => h("section", { class: "card", "aria-label": title }, h("header", "", h("h2", "", title), aside), ...content);

/** @param {[title: string, classes?: string][]} columns @param {HTMLElement} body */
export const table = (columns, body) => h("table", "", h("thead", "", h("tr", "", columns.map(([title, classes]) => h("th", { scope: "col", class: classes }, title)))), body);

/** @param {Child} label @param {"good" | "bad" | "warn" | "busy" | ""} tone */
export const badge = (label, tone = "") => h("span", `badge ${tone}`, label);

export const backends = ["isolate", "container", "vm"];

/** @param {string | undefined} name */
export const backendTag = (name) => name && h("span", { class: "tag", "data-series": name }, name);

/** @param {string} label @param {[value: string, text: string][]} choices @param {string} chosen */
export const select = (label, choices, chosen = "") =>
  h("select", { "aria-label": label }, choices.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));

/**
 * Asks before an action. The dialog stays open, with the reason, if the action fails.
 * @param {{title: string, text: Child, verb: string, input?: HTMLInputElement, action: () => unknown}} question
 */
export function ask({ title, text, verb, input, action }) {
  const problem = h("p", { class: "problem", role: "alert" });
  const confirm = h("button", "button primary", verb);
  const submit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (confirm.ariaBusy) return;
    confirm.ariaBusy = "true";
    try {
      await action();
      dialog.close();
    } catch (error) {
      fill(problem, block(messageOf(error)));
    }
    confirm.ariaBusy = null;
  };
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-label": title, close: () => dialog.remove() },
    h("form", { submit }, h("h2", "", title), h("div", "muted", text), input, problem, h("div", "actions", button("Cancel", () => dialog.close()), confirm)));
  document.body.append(dialog);
  dialog.showModal();
  input?.select();
}

/** @param {string} value */
export const nameInput = (value = "") =>
  h("input", { value, required: true, "aria-label": "Name", placeholder: "Name", autocomplete: "off", autocapitalize: "off", spellcheck: "false" });
