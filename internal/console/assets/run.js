import { post } from "./api.js";
import { block, fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { session } from "./session.js";
import { backends, messageOf, select } from "./widgets.js";

/** The commands of this visit, for the arrow keys. They may hold secrets, so they are not stored. @type {string[]} */
const past = [];

export const forgetCommands = () => void past.splice(0);

/** @param {string} workspace @param {(command: string, result: Berth.Result) => void} started */
export function runBox(workspace, started) {
  const input = h("textarea", { rows: 1, "aria-label": "Command", placeholder: "Run a command in /workspace", spellcheck: "false", autocapitalize: "off", autocomplete: "off" });
  const present = backends.filter((name) => session.status?.workers.some(({ backend, problem }) => backend === name && !problem));
  const backend = select("Backend", [["auto", "Any backend"], ...present.map((name) => /** @type {[string, string]} */ ([name, name]))]);
  const dryRun = h("input", { type: "checkbox" });
  const run = h("button", "button primary", "Run");
  const problem = h("p", { class: "problem", role: "alert" });
  let recalled = past.length;

  /** @param {string} text */
  const write = (text) => {
    input.value = text;
    input.rows = Math.min(10, text.split("\n").length);
  };
  const submit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    const command = input.value;
    if (!command.trim() || run.ariaBusy) return;
    run.ariaBusy = "true";
    try {
      started(command, await post("/exec", { workspace, command, backend: backend.value, dry_run: dryRun.checked, stream: true }));
      if (input.isConnected) recalled = past.at(-1) === command ? past.length : past.push(command); // The session may have ended meanwhile.
      if (input.value === command) write("");
      fill(problem);
    } catch (error) {
      fill(problem, block(messageOf(error)));
    }
    run.ariaBusy = null;
  };
  input.addEventListener("input", () => (input.rows = Math.min(10, input.value.split("\n").length)));
  input.addEventListener("keydown", (event) => {
    const move = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
    else if (move && input.value === (past[recalled] ?? "") && recalled + move >= 0 && recalled + move <= past.length) {
      event.preventDefault();
      write(past[(recalled += move)] ?? "");
    }
  });
  return h("form", { class: "card run", submit }, h("div", "run-line", icon("prompt"), input), h("div", "actions", h("label", "", dryRun, "Dry run"), backend, run), problem);
}
