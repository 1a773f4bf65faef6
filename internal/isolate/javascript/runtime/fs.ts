// node:fs and node:fs/promises. Every call is made at once: the asynchronous forms only give its result later.
import { adopt } from "./buffer.ts";
import { type Bag, type Callback, checkFunction, define, lacking } from "./errors.ts";
import { constants, toPath } from "./fs-arguments.ts";
import * as content from "./fs-content.ts";
import { Dirent, Stats } from "./fs-stats.ts";
import * as tree from "./fs-tree.ts";
import { host } from "./host.ts";
import { later } from "./loop.ts";

const calls = { ...content, ...tree } as unknown as Record<string, Callback>;

function promised<T>(work: () => T): Promise<T> {
  return new Promise((resolve, reject) => {
    try {
      const result = work();
      later(() => resolve(result));
    } catch (error) {
      later(() => reject(error));
    }
  });
}

/** Supplies the buffer that an asynchronous read may leave out, or have among its options. */
function withBuffer([first, ...rest]: unknown[]): unknown[] {
  if (ArrayBuffer.isView(first)) return [first, ...rest];
  return [(first as Bag | undefined)?.buffer ?? adopt(new Uint8Array(16384)), first];
}

function withCallback(name: string): Callback {
  return (...args) => {
    const callback = name === "close" && args.length < 2 ? () => {} : checkFunction(args.pop(), "cb");
    if (name === "read") args = [args[0], ...withBuffer(args.slice(1))];
    try {
      const result = calls[name](...args);
      later(() => (name === "read" || name === "write" ? callback(null, result, args[1]) : result === undefined ? callback(null) : callback(null, result)));
    } catch (error) {
      if (error instanceof TypeError || error instanceof RangeError) throw error; // A bad argument is thrown at once.
      later(() => callback(error));
    }
  };
}

class FileHandle {
  constructor(public fd: number) {}

  /** Makes a call on the descriptor. */
  static use<T>(handle: FileHandle, syscall: string, work: (fd: number) => T): Promise<T> {
    return promised(() => {
      if (handle.fd < 0) throw Object.assign(new Error("file closed"), { code: "EBADF", syscall });
      return work(handle.fd);
    });
  }

  read(...args: unknown[]): Promise<{ bytesRead: number; buffer: unknown }> {
    const [buffer, ...rest] = withBuffer(args);
    return FileHandle.use(this, "read", (fd) => ({ bytesRead: content.read(fd, buffer, ...rest), buffer }));
  }

  write(buffer: unknown, ...rest: unknown[]): Promise<{ bytesWritten: number; buffer: unknown }> {
    return FileHandle.use(this, "write", (fd) => ({ bytesWritten: content.write(fd, buffer, ...rest), buffer }));
  }

  close(): Promise<void> {
    const { fd } = this;
    this.fd = -1;
    return promised(() => (fd < 0 ? undefined : content.close(fd)));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
const handleCalls = { readFile: "readFile", writeFile: "writeFile", appendFile: "appendFile", stat: "fstat", truncate: "ftruncate", chmod: "fchmod", sync: "fsync", datasync: "fsync" };
for (const [method, call] of Object.entries(handleCalls)) {
  define(FileHandle.prototype, {
    [method](this: FileHandle, ...args: unknown[]) {
      return FileHandle.use(this, call, (fd) => calls[call](fd, ...args));
    },
  });
}
define(FileHandle.prototype, lacking("FileHandle.", "chown createReadStream createWriteStream readLines readableWebStream readv utimes writev"));

function existsSync(given: unknown): boolean {
  let path;
  try {
    path = toPath(given);
  } catch {
    return false;
  }
  return host.kind(path) !== 0; // It throws for a path outside the workspace, of which nothing is known.
}

const missing = "chown fchown futimes glob lchown link opendir readv statfs writev";

export const promises: Bag = { ...lacking("fs.promises.", "chown glob lchown link opendir statfs watch"), constants };

export const fs: Bag = {
  ...lacking("fs.", `${missing} ${missing.replace(/\w+/g, "$&Sync")} createReadStream createWriteStream Dir openAsBlob ReadStream unwatchFile watch watchFile WriteStream`),
  constants, promises, Stats, Dirent, existsSync,
  exists: (path: unknown, callback: Callback) => void promised(() => existsSync(path)).then(checkFunction(callback, "cb")),
  F_OK: constants.F_OK, R_OK: constants.R_OK, W_OK: constants.W_OK, X_OK: constants.X_OK,
};

for (const [name, call] of Object.entries(calls)) {
  fs[`${name}Sync`] = call;
  fs[name] = withCallback(name);
  if (/^(f|read$|write$|close$)/.test(name)) continue;
  promises[name] = (first: unknown, ...rest: unknown[]) => promised(() => call(first instanceof FileHandle ? first.fd : first, ...rest));
}
promises.open = (path: unknown, flags?: unknown, mode?: unknown) => promised(() => new FileHandle(content.open(path, flags, mode)));
for (const name of ["realpath", "realpathSync"]) define(fs[name] as object, { native: fs[name] });
