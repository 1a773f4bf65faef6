import { adopt, type Buffer } from "./buffer.ts";
import { bytesOf, codec, Splitter } from "./encodings.ts";
import { type Callback, checkInteger, checkString, lacking, system, unsupported, wrongType } from "./errors.ts";
import { Emitter } from "./events.ts";
import { host } from "./host.ts";
import { nextTick, startTask } from "./loop.ts";

class Output extends Emitter {
  constructor(readonly fd: number) {
    super();
  }

  write(data: unknown, encoding?: unknown, callback?: unknown): boolean {
    if (typeof encoding === "function") [encoding, callback] = [undefined, encoding];
    const bytes = typeof data !== "string" ? bytesOf(data) : encoding ? codec(encoding).encode(data) : data;
    if (bytes === undefined) throw wrongType("chunk", "of type string or an instance of Buffer, TypedArray, or DataView", data);
    system(() => host.write(this.fd, bytes), "write");
    if (callback) nextTick(callback);
    return true;
  }
}

class Input extends Emitter {
  readonly fd = 0;
  #splitter?: Splitter;
  #flowing = false;
  #pumping = false;
  #ended = false;

  setEncoding(encoding: string): this {
    this.#splitter = new Splitter(codec(encoding));
    return this;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Buffer | string> {
    while (!this.#ended) {
      const { body } = await startTask(host.readStdin).done;
      const last = body.length === 0;
      const chunk = this.#splitter ? this.#splitter.codec.decode(this.#splitter.take(body, last)) : adopt(body);
      if (chunk.length > 0) yield chunk;
      if (last && !this.#ended) {
        this.#ended = true;
        this.emit("end");
        this.emit("close");
      }
    }
  }

  protected override listening(event: unknown): void {
    if (event === "readable") throw unsupported("The event 'readable' of process.stdin");
    if (event === "data") this.resume();
  }

  async #pump(): Promise<void> {
    this.#pumping = true;
    for await (const chunk of this) {
      this.emit("data", chunk);
      if (!this.#flowing) break;
    }
    this.#pumping = false;
  }

  resume(): this {
    this.#flowing = true;
    if (!this.#pumping) void this.#pump();
    return this;
  }

  pause(): this {
    this.#flowing = false;
    return this;
  }

  pipe<T extends { write: Callback }>(destination: T): T {
    this.on("data", (chunk: unknown) => destination.write(chunk));
    return destination;
  }
}
Object.assign(Input.prototype, lacking("process.stdin.", "read setRawMode unshift"));

let started = 0;
let exiting = false;

/** Makes a property whose value is the job's, and so cannot be in the snapshot. */
function perJob(target: object, name: string, compute: () => unknown): void {
  const set = (value: unknown) => Object.defineProperty(target, name, { value, writable: true, enumerable: true, configurable: true });
  Object.defineProperty(target, name, { enumerable: true, configurable: true, set, get: () => Reflect.get(set(compute()), name) });
}

function environment(): Record<string, string> {
  const variables: Record<string, string> = {};
  for (const variable of host.environment().split("\0")) {
    const equals = variable.indexOf("=");
    if (equals > 0) variables[variable.slice(0, equals)] = variable.slice(equals + 1);
  }
  return new Proxy(variables, { set: (target, name, value) => Reflect.set(target, name, `${value}`) });
}

function hrtime([seconds, nanoseconds] = [0, 0]): [number, number] {
  const elapsed = Math.round(host.now() * 1e6) - seconds * 1e9 - nanoseconds;
  return [Math.floor(elapsed / 1e9), elapsed % 1e9];
}
hrtime.bigint = () => BigInt(Math.round(host.now() * 1e6));

/** Tells the listeners of "exit", and gives the host the status. */
export function finish(atOnce: boolean): void {
  if (!exiting) {
    exiting = true;
    process.emit("exit", Number(process.exitCode ?? 0));
  }
  host.exit(Number(process.exitCode ?? 0), atOnce);
}

export const process = Object.assign(new Emitter(), lacking("process.", "abort binding cpuUsage dlopen kill memoryUsage resourceUsage umask"), {
  env: {} as Record<string, string>,
  argv: [] as string[],
  exitCode: undefined as number | string | undefined,
  platform: "linux",
  arch: "wasm32",
  pid: 1,
  versions: {},
  stdin: new Input(),
  stdout: new Output(1),
  stderr: new Output(2),
  nextTick,
  hrtime,
  cwd: () => host.cwd(),
  chdir: (directory: string) => system(() => host.chdir(checkString(directory, "directory")), "chdir", host.cwd(), directory),
  uptime: () => (host.now() - started) / 1000,
  getuid: () => 0,
  getgid: () => 0,
  emitWarning: (warning: unknown) => void host.write(2, `${warning instanceof Error ? "" : "Warning: "}${String(warning)}\n`),
  exit(code?: number | string | null): void {
    if (code !== undefined && code !== null) process.exitCode = checkInteger(typeof code === "string" ? Number(code) : code, "code", -Infinity);
    finish(true);
  },
});

export const performance = { timeOrigin: 0, now: () => host.now() - started };

/** The name of the job's module. */
export let mainPath = "";

export function startProcess(): void {
  started = host.now();
  mainPath = `${host.cwd()}/[main]`;
}

perJob(process, "env", environment);
perJob(process, "argv", () => ["berth", mainPath, ...host.arguments()]);
perJob(performance, "timeOrigin", () => Date.now() - performance.now());
