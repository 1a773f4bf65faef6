import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { show } from "./show.mjs";

const say = (what) => () => console.log(what);
await new Promise((done) => {
  setTimeout(() => {
    setTimeout(done, 1);
    setImmediate(say("immediate"));
    clearImmediate(setImmediate(say("cleared")));
    Promise.resolve().then(() => process.nextTick(say("tick of a microtask")));
    queueMicrotask(say("microtask"));
    process.nextTick(say("tick"));
  });
});
await new Promise((done) => {
  for (const n of [1, 2, 3]) setTimeout((what) => Promise.resolve(what).then(console.log), 2, n);
  clearTimeout(+setTimeout(say("cleared by its number"), 1));
  setTimeout(done, 2);
});
await show(
  (n = 0) => new Promise((done) => setInterval(function () { if (++n === 3) done(clearInterval(this) ?? n); }, 1)),
  async (start = performance.now()) => [await sleep(20, "value"), performance.now() - start >= 19],
  () => sleep(60000, 1, { signal: AbortSignal.timeout(1) }),
  () => setTimeout("text"),
  () => setTimeout(say("unreferenced"), 60000).unref().hasRef(),
  async (rung = false) => {
    setTimeout(() => (rung = true), 2);
    while (!rung) await readFile("show.mjs");
  },
  () => [(process.env.N = 5), process.env.N, process.env.TZ, process.env.NONE],
  async (text = "") => {
    for await (const chunk of process.stdin.setEncoding("utf8")) text += chunk;
    return [text.length, text.slice(-4)];
  },
);
process.on("unhandledRejection", (reason) => console.log("unhandled", reason));
process.on("uncaughtException", (error) => console.log("uncaught", error.message));
process.once("beforeExit", () => setTimeout(say("once more")));
process.on("exit", (code) => console.log("exit", code));
Promise.reject("reason");
const handledInTime = Promise.reject("not reported");
queueMicrotask(() => handledInTime.catch(() => {}));
setTimeout(() => {
  throw new Error("late");
});
process.exitCode = 3;
