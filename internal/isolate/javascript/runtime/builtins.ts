// What a script finds: its globals, and the modules that it can import.
import { Buffer, kMaxLength } from "./buffer.ts";
import { structuredClone } from "./clone.ts";
import { console } from "./console.ts";
import { nodeCrypto, webcrypto } from "./crypto.ts";
import { bytesOf, TextDecoder, TextEncoder } from "./encodings.ts";
import { type Bag, type Callback, checkFunction, define, lacking } from "./errors.ts";
import { AbortController, abortError, AbortSignal } from "./events.ts";
import { fetch, Headers, Request, Response } from "./fetch.ts";
import { fs, promises } from "./fs.ts";
import { host } from "./host.ts";
import { format, inspect } from "./inspect.ts";
import { timers } from "./loop.ts";
import { builtIns, createRequire } from "./modules.ts";
import * as pathFunctions from "./path.ts";
import { performance, process } from "./process.ts";
import * as shell from "./shell.ts";
import { fileURLToPath, pathToFileURL, URL, URLSearchParams } from "./url.ts";

function sleep(start: (wake: () => void) => { unref(): unknown }, value: unknown, { signal, ref = true }: { signal?: AbortSignal; ref?: boolean } = {}) {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw abortError(signal);
    const timer = start(() => resolve(value));
    if (!ref) timer.unref();
    signal?.addEventListener("abort", () => [timers.clearTimeout(timer), reject(abortError(signal))]);
  });
}

const timerPromises = {
  ...lacking("timers.promises.", "setInterval"),
  setTimeout: (delay?: number, value?: unknown, options?: object) => sleep((wake) => timers.setTimeout(wake, delay), value, options),
  setImmediate: (value?: unknown, options?: object) => sleep(timers.setImmediate, value, options),
};

function promisify(original: unknown): Callback {
  const call = checkFunction(original, "original");
  return (
    ((call as unknown as Bag)[promisify.custom] as Callback | undefined) ??
    function (this: unknown, ...args: unknown[]) {
      return new Promise((resolve, reject) => call.call(this, ...args, (error: unknown, value: unknown) => (error ? reject(error) : resolve(value))));
    }
  );
}
promisify.custom = Symbol.for("nodejs.util.promisify.custom");

const util = {
  ...lacking("util.", "callbackify debuglog deprecate formatWithOptions isDeepStrictEqual parseArgs parseEnv stripVTControlCharacters styleText"),
  format, inspect, promisify, TextDecoder, TextEncoder,
  inherits(child: { prototype: object }, parent: { prototype: object }) {
    define(child, { super_: parent });
    Object.setPrototypeOf(child.prototype, parent.prototype);
  },
};

export function installBuiltIns(): void {
  const { atob, btoa } = globalThis as Bag;
  define(globalThis, {
    ...timers, global: globalThis, console, process, performance, crypto: webcrypto, structuredClone,
    Buffer, TextDecoder, TextEncoder, URL, URLSearchParams, fetch, Headers, Request, Response, AbortController, AbortSignal,
  });
  define(timers.setTimeout, { [promisify.custom]: timerPromises.setTimeout });
  define(timers.setImmediate, { [promisify.custom]: timerPromises.setImmediate });
  const path: Bag = { ...pathFunctions, ...lacking("path.", "matchesGlob"), win32: lacking("path.win32.", Object.keys(pathFunctions).join(" ")) };
  path.posix = path;
  const modules = {
    fs, "fs/promises": promises, path, "path/posix": path, console, process, util, crypto: nodeCrypto,
    timers: { ...timers, promises: timerPromises }, "timers/promises": timerPromises,
    module: { createRequire }, perf_hooks: { performance },
    buffer: { ...lacking("buffer.", "Blob File transcode"), Buffer, atob, btoa, kMaxLength, isUtf8: (data: unknown) => host.isUTF8(bytesOf(data)!) },
    url: { ...lacking("url.", "domainToASCII domainToUnicode format parse resolve urlToHttpOptions"), URL, URLSearchParams, fileURLToPath, pathToFileURL },
  };
  for (const [name, value] of Object.entries(modules)) builtIns.set(`node:${name}`, value);
  builtIns.set("berth:shell", { ...shell });
}
