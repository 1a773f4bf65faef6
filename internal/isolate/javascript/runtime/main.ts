// The runtime's entry. What runs here at the top runs once, before the snapshot. Each job then calls main.
import { installBuiltIns } from "./builtins.ts";
import { host } from "./host.ts";
import { inspect } from "./inspect.ts";
import { installLocale } from "./locale.ts";
import { type Faults, isIdle, runLoop, trackRejection } from "./loop.ts";
import { builtIns, importMain, loadImport, resolveImport } from "./modules.ts";
import { finish, process, startProcess } from "./process.ts";
import { installStacks } from "./stack.ts";
import { toJSON } from "./value.ts";

/** Is Node's status for a top-level await that never settles. */
const statusUnsettled = 13;

function describe(error: unknown): string {
  try {
    return error instanceof Error ? inspect(error) : `Uncaught ${inspect(error)}`;
  } catch {
    return "Uncaught exception, which cannot be shown";
  }
}

function die(error: unknown): void {
  host.write(2, describe(error) + "\n");
  process.exitCode = 1;
  finish(true);
}

const faults: Faults = {
  thrown(error) {
    try {
      if (!process.emit("uncaughtException", error)) die(error);
    } catch (worse) {
      die(worse);
    }
  },
  rejected(reason, promise) {
    if (!process.emit("unhandledRejection", reason, promise)) faults.thrown(reason);
  },
};

/** Says what the job waits for, until it has its value. */
let awaited: string | undefined;

async function runModule(): Promise<void> {
  try {
    awaited = "a top-level await";
    const exported = (await importMain()).default;
    awaited = "the module's value";
    const input = host.input();
    const json = toJSON(await (typeof exported === "function" ? exported(input ? JSON.parse(input) : undefined) : exported));
    if (json !== undefined) host.setValue(json);
  } catch (error) {
    faults.thrown(error);
  }
  awaited = undefined;
}

function main(): void {
  startProcess();
  runLoop(runModule, faults);
  for (let more = process.listenerCount("beforeExit") > 0; more; ) {
    runLoop(() => (more = process.emit("beforeExit", Number(process.exitCode ?? 0)) && !isIdle()), faults);
  }
  if (awaited) {
    host.write(2, `Error: ${awaited} is a promise that never settles: nothing is left that could settle it\n`);
    process.exitCode = statusUnsettled;
  }
  try {
    finish(false);
  } catch (error) {
    die(error);
  }
}

installStacks();
installLocale();
installBuiltIns();

/** The built-in modules are linked before the snapshot, but for the one whose exports are each job's own. */
function preload(): void {
  for (const name of builtIns.keys()) if (name !== "node:process") void import(name);
  host.drain();
}

Object.assign(globalThis, { hooks: [main, resolveImport, loadImport, trackRejection, preload] });
