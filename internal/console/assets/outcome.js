import { badge } from "./widgets.js";

/** @typedef {{status: string, exit_code?: number}} Outcome */

/** @param {Outcome} outcome */
export const underWay = ({ status }) => status === "running" || status === "queued";

/** @param {Outcome} outcome */
export function toneOf(outcome) {
  if (underWay(outcome)) return "busy";
  if (outcome.status === "exited") return outcome.exit_code === 0 ? "good" : "bad";
  return ["killed", "timeout", "conflict"].includes(outcome.status) ? "warn" : "bad";
}

/** @param {Outcome} outcome */
export const statusBadge = (outcome) => badge(outcome.status === "exited" ? `exit ${outcome.exit_code}` : outcome.status, toneOf(outcome));
