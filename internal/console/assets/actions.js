// What changes a workspace or a job. A token that may only read is offered none of it.
import { jobPath, post, workspacePath } from "./api.js";
import { h } from "./dom.js";
import { counted, firstLine } from "./format.js";
import { icon } from "./icons.js";
import { to } from "./routes.js";
import { session } from "./session.js";
import { ask, button, nameInput, toast } from "./widgets.js";

/** @param {string} workspace @param {number} [revision] */
export function forkButton(workspace, revision) {
  return !session.readOnly && button([icon("fork"), revision ? "Fork from here" : "Fork"], () => {
    const input = nameInput(`${workspace}-${revision ? `r${revision}` : "fork"}`);
    const action = async () => {
      /** @type {Berth.Workspace} */
      const fork = await post(`${workspacePath(workspace)}/fork`, { name: input.value.trim(), revision: revision?.toString() });
      toast(`Forked ${workspace} as ${fork.name}. ${fork.warning ?? ""}`);
      location.hash = to.timeline(fork.name);
    };
    ask({ title: `Fork ${workspace}`, text: `The new workspace starts from ${revision ? `revision ${revision}` : "the latest revision"}, with its history and labels.`, verb: "Fork", input, action });
  });
}

/** @param {string} workspace @param {number} revision @param {string} command @param {() => void} done */
export function undoButton(workspace, revision, command, done) {
  const action = async () => {
    /** @type {Berth.Commit} */
    const commit = await post(`${workspacePath(workspace)}/undo`, { job: String(revision) });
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
