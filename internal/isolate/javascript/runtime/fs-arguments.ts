// How node:fs reads its arguments.
import { adopt, type Buffer } from "./buffer.ts";
import { codec, findCodec, bytesOf, utf8 } from "./encodings.ts";
import { checkInteger, wrongType, wrongValue } from "./errors.ts";
import { abortError, type AbortSignal } from "./events.ts";
import { host } from "./host.ts";
import { fileURLToPath, URL } from "./url.ts";

export const constants = Object.freeze({
  F_OK: 0, X_OK: 1, W_OK: 2, R_OK: 4,
  O_RDONLY: 0, O_WRONLY: 1, O_RDWR: 2, O_CREAT: 0o100, O_EXCL: 0o200, O_TRUNC: 0o1000, O_APPEND: 0o2000,
  O_NONBLOCK: 0o4000, O_DIRECTORY: 0o200000, O_NOFOLLOW: 0o400000, O_SYNC: 0o4010000,
  S_IFMT: 0o170000, S_IFREG: 0o100000, S_IFDIR: 0o40000, S_IFLNK: 0o120000, S_IFCHR: 0o20000, S_IFBLK: 0o60000, S_IFIFO: 0o10000, S_IFSOCK: 0o140000,
  S_IRWXU: 0o700, S_IRUSR: 0o400, S_IWUSR: 0o200, S_IXUSR: 0o100,
  S_IRWXG: 0o70, S_IRGRP: 0o40, S_IWGRP: 0o20, S_IXGRP: 0o10,
  S_IRWXO: 0o7, S_IROTH: 0o4, S_IWOTH: 0o2, S_IXOTH: 0o1,
  COPYFILE_EXCL: 1, COPYFILE_FICLONE: 2,
});

export interface Options {
  encoding?: string | null;
  flag?: string | number;
  mode?: string | number;
  recursive?: boolean;
  force?: boolean;
  withFileTypes?: boolean;
  throwIfNoEntry?: boolean;
  bigint?: boolean;
  signal?: AbortSignal;
}

export function toPath(given: unknown, name = "path"): string {
  const path = typeof given === "string" ? given : given instanceof URL ? fileURLToPath(given) : given instanceof Uint8Array ? host.decode(given) : null;
  if (path === null) throw wrongType(name, "of type string or an instance of Buffer or URL", given);
  if (path.includes("\0")) throw wrongValue(name, given, "must be a string, Uint8Array, or URL without null bytes");
  return path;
}

export const toDescriptor = (fd: unknown) => checkInteger(fd, "fd", 0, 2 ** 31 - 1);

/** A string is the encoding. */
export function toOptions(given: unknown): Options {
  if (given === undefined || given === null) return {};
  if (typeof given !== "string" && typeof given !== "object") throw wrongType("options", "one of type string or object", given);
  const options: Options = typeof given === "string" ? { encoding: given } : given;
  if (options.encoding && options.encoding !== "buffer" && !findCodec(options.encoding)) throw wrongValue("encoding", options.encoding, "is invalid encoding");
  if (options.signal?.aborted) throw abortError(options.signal);
  return options;
}

export function toFlags(given: unknown): number {
  if (typeof given === "number") return checkInteger(given, "flags", -(2 ** 31), 2 ** 31 - 1);
  if (typeof given !== "string" || !/^(rs?|sr|wx?|xw|a[xs]?|[xs]a)\+?$/.test(given)) throw wrongValue("flags", given);
  const { O_RDONLY, O_WRONLY, O_RDWR, O_CREAT, O_TRUNC, O_APPEND, O_EXCL } = constants;
  const access = given.includes("+") ? O_RDWR : given.includes("r") ? O_RDONLY : O_WRONLY;
  return access | (given.includes("w") ? O_CREAT | O_TRUNC : 0) | (given.includes("a") ? O_CREAT | O_APPEND : 0) | (given.includes("x") ? O_EXCL : 0);
}

export function toMode(given: unknown): number {
  if (typeof given !== "string") return checkInteger(given, "mode", 0, 2 ** 32 - 1);
  if (!/^[0-7]+$/.test(given)) throw wrongValue("mode", given, "must be a 32-bit unsigned integer or an octal string");
  return parseInt(given, 8);
}

export function toMilliseconds(time: unknown): number {
  if (time instanceof Date) return time.getTime();
  if ((typeof time !== "number" && typeof time !== "string") || !Number.isFinite(Number(time))) throw wrongType("time", "an instance of Date or an Time in seconds", time);
  return typeof time === "number" && time < 0 ? Date.now() : Number(time) * 1000;
}

/** Returns what the host can write. */
export function toData(data: unknown, encoding: unknown, name = "data"): string | Uint8Array {
  if (typeof data === "string") return codec(encoding) === utf8 ? data : codec(encoding).encode(data);
  if (!ArrayBuffer.isView(data)) throw wrongType(name, "of type string or an instance of Buffer, TypedArray, or DataView", data);
  return bytesOf(data)!;
}

/** Gives a name or a path in the encoding that was asked for. */
export function spell(name: string, encoding: Options["encoding"]): string | Buffer {
  if (!encoding) return name;
  return encoding === "buffer" ? adopt(host.encode(name)) : codec(encoding).decode(host.encode(name));
}
