// Times traces in just-bash, each on a fresh overlay of a tree.
// Usage: node replay.js TREE, with a JSON list of lists of commands on standard input. It prints nanoseconds.
import { readFileSync } from "node:fs";
import process from "node:process";
import { Bash, OverlayFs } from "just-bash";

/**
 * @param {string} tree
 * @param {string[]} commands
 * @returns {Promise<bigint>}
 */
async function replay(tree, commands) {
  const fs = new OverlayFs({ root: tree, mountPoint: "/workspace" });
  const bash = new Bash({ fs, cwd: "/workspace" });
  const start = process.hrtime.bigint();
  for (const command of commands) {
    // A command that it cannot run counts only for the time that it took to say so.
    await bash.exec(command).catch(() => undefined);
  }
  return process.hrtime.bigint() - start;
}

/** @type {string[][]} */
const traces = JSON.parse(readFileSync(0, "utf8"));
/** @type {bigint} */
let total = 0n;
for (const commands of traces) {
  total += await replay(process.argv[2], commands);
}
process.stdout.write(`${total}\n`);
