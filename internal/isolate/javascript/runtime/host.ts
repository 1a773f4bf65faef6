// The functions of the Go side. They trust the types given here, so callers check what scripts pass.
// One that meets an error number throws its name, such as "ENOENT", as a bare string.

/** Mode, size, milliseconds of the last change, inode, the resolved path, and whether it is read-only. */
export type RawStat = [number, number, number, number, string, boolean];

export type UrlPart = "protocol" | "username" | "password" | "host" | "hostname" | "port" | "pathname" | "search" | "hash";
export type UrlParts = Record<UrlPart | "href", string>;

export type Transpiled = { code: string; mappings: string } | { fault: string; line: number; column: number };

interface Host {
  source(): string;
  input(): string;
  arguments(): string[];
  /** K=V, with a zero byte between each two. */
  environment(): string;
  /** Runs the microtasks, and throws what one of them throws. */
  drain(): void;
  evaluate(name: string, script: string): unknown;
  /** Milliseconds on a clock that never goes back. */
  now(): number;
  setValue(json: string): void;
  exit(status: number, atOnce: boolean): void;
  transpile(extension: string, source: string, commonJS: boolean): Transpiled;
  /** 0 for pending, 1 for fulfilled, 2 for rejected. */
  promiseState(promise: Promise<unknown>): number;
  promiseResult(promise: Promise<unknown>): unknown;

  shell(command: string, stdin?: string | Uint8Array): number;
  shellOutput(stream: 1 | 2, asText: boolean): string | Uint8Array;

  /** Returns the ID of a task that has finished, or 0 once the time is up. */
  wait(milliseconds?: number): number;
  /** Throws the error of that task, if it failed. */
  taskValue(): unknown;
  taskBody(): Uint8Array;
  cancel(task: number): void;
  fetch(task: number, request: string, body: Uint8Array): void;
  readStdin(task: number): void;

  cwd(): string;
  chdir(path: string): void;
  open(path: string, flags: number, mode: number): number;
  close(fd: number): void;
  read(fd: number, into: Uint8Array, position?: number): number;
  write(fd: number, data: string | Uint8Array, position?: number): number;
  readRest(fd: number, asText: boolean): string | Uint8Array;
  readFile(path: string, asText: true): string;
  readFile(path: string, asText: boolean): string | Uint8Array;
  ftruncate(fd: number, size: number): void;
  copy(to: number, from: number): void;
  fstat(fd: number): RawStat;
  stat(path: string, follow: boolean): RawStat;
  /** The type bits of the mode, or 0 if the path leads nowhere. */
  kind(path: string): number;
  readdir(path: string, withKinds: boolean): string;
  unlink(path: string): void;
  rmdir(path: string): void;
  removeAll(path: string): void;
  mkdir(path: string, mode: number): void;
  chmod(path: string, mode: number): void;
  rename(from: string, to: string): void;
  symlink(target: string, path: string): void;
  readlink(path: string): string;
  realpath(path: string): string;
  utimes(path: string, milliseconds: number, follow: boolean): void;

  encode(text: string): Uint8Array<ArrayBuffer>;
  decode(bytes: Uint8Array): string;
  isUTF8(bytes: Uint8Array): boolean;
  random(into: Uint8Array): void;
  digest(algorithm: string, data: Uint8Array, key?: Uint8Array): Uint8Array<ArrayBuffer>;
  parseURL(input: string, base?: string, part?: UrlPart, value?: string): UrlParts | undefined;
  collate(a: string, b: string, numeric: boolean, ignoreCase: boolean, ignoreAccents: boolean): number;
}

export const host = (globalThis as unknown as { host: Host }).host;

declare global {
  // What the engine has beyond the standard library that TypeScript knows.
  function queueMicrotask(callback: () => void): void;
  class DOMException extends Error {
    constructor(message?: string, name?: string);
  }
  interface ErrorConstructor {
    stackTraceLimit: number;
    captureStackTrace(target: object, above?: unknown): void;
  }
  interface Uint8Array {
    toBase64(options?: { alphabet?: string; omitPadding?: boolean }): string;
    toHex(): string;
  }
  interface Uint8ArrayConstructor {
    fromBase64(text: string): Uint8Array<ArrayBuffer>;
    fromHex(text: string): Uint8Array<ArrayBuffer>;
  }
}
