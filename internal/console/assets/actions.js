// What changes a workspace or a job. A token that may only read is offered none of it.
import { jobPath, post, request, workspacePath } from "./api.js";
import { h } from "./dom.js";
import { counted, firstLine } from "./format.js";
import { icon } from "./icons.js";
import { to } from "./routes.js";
import { session } from "./session.js";
import { ask, button, nameInput, toast } from "./widgets.js";

/** @typedef {{name: string, created?: string}} Shown The workspace that a page shows. Created tells it from a later one of its name. */

/** A revision's number means something else in a workspace that was made again. @param {Shown} shown @param {string} verb @param {object} body */
async function postTo({ name, created }, verb, body) {
  /** @type {Berth.Workspace} */
  const now = await (await request(workspacePath(name))).json();
  if (created && now.created !== created) throw new Error(`Nothing was done: ${name} has been removed and made again.`);
  return post(`${workspacePath(name)}/${verb}`, body);
}

/** @param {Shown} shown @param {number} [revision] */
export function forkButton(shown, revision) {
  const workspace = shown.name;
  return !session.readOnly && button([icon("fork"), revision ? "Fork from here" : "Fork"], () => {
    const input = nameInput(`${workspace}-${revision ? `r${revision}` : "fork"}`);
    const action = async () => {
      /** @type {Berth.Workspace} */
      const fork = await postTo(shown, "fork", { name: input.value.trim(), revision: revision?.toString() });
      toast(`Forked ${workspace} as ${fork.name}. ${fork.warning ?? ""}`);
      location.hash = to.timeline(fork.name);
    };
    ask({ title: `Fork ${workspace}`, text: `The new workspace starts from ${revision ? `revision ${revision}` : "the latest revision"}, with its history and labels.`, verb: "Fork", input, action });
  });
}

/** @param {Shown} shown @param {number} revision @param {string} command @param {() => void} done */
export function undoButton(shown, revision, command, done) {
  const action = async () => {
    /** @type {Berth.Commit} */
    const commit = await postTo(shown, "undo", { job: String(revision) });
    toast(commit.changes.length ? `Undone: revision ${commit.revision} reverts ${counted(commit.changes.length, "change")}.` : "There was nothing to undo.");
    done();
  };
  return !session.readOnly && button([icon("undo"), "Undo"], () => ask({
    title: `Undo revision ${revision}?`, verb: "Undo", action,
    text: [h("pre", "snippet", firstLine(command)), h("p", "", "Its changes alone are reverted, as a new revision. Nothing happens if a later one changed the same paths.")],
  }));
}

/** @param {string} job */
export const killButton = (job) => !session.readOnly && button([icon("stop"), "Kill"], () => post(`${jobPath(job)}/kill`), "danger");
