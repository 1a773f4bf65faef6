// Keeping a page up to date, and saying so when that fails.
import { passing } from "./api.js";
import { fill, h } from "./dom.js";

/** @type {Set<object>} */
const stalled = new Set();
export const connection = h("div", { class: "connection", role: "status" });

/** @param {object} who @param {unknown} [error] */
function report(who, error) {
  if (error) stalled.add(who);
  else stalled.delete(who);
  if (error instanceof Error) fill(connection, `${error.message} Trying again…`);
  else if (!stalled.size) fill(connection);
}

/** Waits, and then until the page is in view: a forgotten tab must not keep a server busy, or awake. @param {number} ms */
async function pause(ms) {
  await new Promise((resolve) => setTimeout(resolve, ms));
  while (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

/**
 * Repeats work until it returns true or the signal aborts. It rides out faults that may pass, and rejects on any other.
 * @param {AbortSignal} signal @param {number} ms @param {() => Promise<boolean | void>} work @param {number} delay Before the first time.
 */
export async function repeat(signal, ms, work, delay = ms) {
  try {
    for (; await pause(delay), !signal.aborted; ) {
      try {
        if (await work()) return;
        report(work);
        delay = ms;
      } catch (error) {
        if (signal.aborted) return;
        if (!passing(error)) throw error;
        report(work, error);
        delay = Math.min(Math.max(2 * delay, 1000), 10e3);
      }
    }
  } finally {
    report(work);
  }
}
