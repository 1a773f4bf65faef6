// Times traces in just-bash, each on a fresh copy of a tree in memory, which is its fastest filesystem.
// Usage: node replay.js TREE SECONDS, with a JSON list of lists of commands on standard input.
// It starts no trace after SECONDS, and prints a list of the nanoseconds that each took.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import process from "node:process";
import { text } from "node:stream/consumers";
import { Bash, InMemoryFs } from "just-bash";

const root = "/workspace";

/** @typedef {{ files: Record<string, Uint8Array>, links: [string, string][], dirs: string[] }} Tree */

/**
 * @param {string} from
 * @param {string} to
 * @param {Tree} tree
 * @returns {Tree}
 */
function load(from, to, tree) {
  tree.dirs.push(to);
  for (const entry of readdirSync(from, { withFileTypes: true })) {
    const source = `${from}/${entry.name}`;
    const path = `${to}/${entry.name}`;
    if (entry.isDirectory()) {
      load(source, path, tree);
    } else if (entry.isSymbolicLink()) {
      tree.links.push([readlinkSync(source), path]);
    } else {
      tree.files[path] = readFileSync(source);
    }
  }
  return tree;
}

/**
 * @param {Tree} tree
 * @param {string[]} commands
 * @returns {Promise<number>}
 */
async function replay(tree, commands) {
  const fs = new InMemoryFs(tree.files);
  for (const dir of tree.dirs) {
    await fs.mkdir(dir, { recursive: true });
  }
  for (const [target, path] of tree.links) {
    await fs.symlink(target, path);
  }
  const bash = new Bash({ fs, cwd: root });
  if ((await bash.exec("ls | grep -q .")).exitCode !== 0) {
    throw new Error("just-bash does not see the tree");
  }
  const start = process.hrtime.bigint();
  for (const command of commands) {
    // A command that it cannot run, such as git, counts only for the time that it took to say so.
    await bash.exec(command).catch(() => undefined);
  }
  return Number(process.hrtime.bigint() - start);
}

/** @type {string[][]} */
const traces = JSON.parse(await text(process.stdin));
const tree = load(process.argv[2], root, { files: {}, links: [], dirs: [] });
await replay(tree, traces[0]); // To warm up.
const deadline = Date.now() + 1000 * Number(process.argv[3]);
/** @type {number[]} */
const times = [];
for (const commands of traces) {
  times.push(await replay(tree, commands));
  if (Date.now() > deadline) {
    break;
  }
}
process.stdout.write(`${JSON.stringify(times)}\n`);
