// The calls of node:fs that open, read and write files. Each export is one of them, without "Sync".
import { adopt, type Buffer } from "./buffer.ts";
import { bytesOf, codec, utf8 } from "./encodings.ts";
import { checkInteger, system, systemError, unsupported, wrongType } from "./errors.ts";
import { constants, type Options, toData, toDescriptor, toFlags, toMode, toOptions, toPath } from "./fs-arguments.ts";
import { Stats } from "./fs-stats.ts";
import { host } from "./host.ts";

const { O_WRONLY, O_CREAT, O_EXCL, O_DIRECTORY, O_NOFOLLOW, S_IFMT, S_IFDIR, S_IFLNK, COPYFILE_EXCL } = constants;

export function open(given: unknown, flags?: unknown, mode?: unknown): number {
  const [path, bits, permissions] = [toPath(given), toFlags(flags ?? "r"), toMode(mode ?? 0o666)];
  return system(() => {
    if (bits & O_NOFOLLOW && host.kind(path) && (host.stat(path, false)[0] & S_IFMT) === S_IFLNK) throw "ELOOP";
    if (bits & O_DIRECTORY && (host.stat(path, true)[0] & S_IFMT) !== S_IFDIR) throw "ENOTDIR";
    return host.open(path, bits, permissions);
  }, "open", path);
}

export function close(fd: unknown): void {
  system(() => host.close(toDescriptor(fd)), "close");
}

/** Uses a descriptor as it is, or opens a path for as long as work takes. */
function using<T>(file: unknown, flags: unknown, mode: unknown, work: (fd: number) => T): T {
  if (typeof file === "number") return work(toDescriptor(file));
  const fd = open(file, flags, mode);
  try {
    return work(fd);
  } finally {
    host.close(fd);
  }
}

function readWhole(file: unknown, flag: Options["flag"], asText: boolean): string | Uint8Array {
  if (flag !== undefined || typeof file === "number") return using(file, flag, undefined, (fd) => system(() => host.readRest(fd, asText), asText ? "read" : "fstat"));
  const path = toPath(file);
  try {
    return host.readFile(path, asText);
  } catch (thrown) {
    throw thrown === "EISDIR" ? systemError(thrown, "read") : systemError(thrown, "open", path);
  }
}

export function readFile(file: unknown, options?: unknown): string | Buffer {
  if ((options === "utf8" || options === "utf-8") && typeof file === "string") {
    try {
      return host.readFile(file, true);
    } catch {
      // The long way, below, finds the words for it.
    }
  }
  const { encoding, flag } = toOptions(options);
  const decoder = encoding ? codec(encoding) : undefined;
  const content = readWhole(file, flag, decoder === utf8);
  return typeof content === "string" ? content : decoder ? decoder.decode(content) : adopt(content);
}

function writeWhole(file: unknown, data: unknown, options: unknown, defaultFlag: string): void {
  const { encoding, flag, mode } = toOptions(options);
  const content = toData(data, encoding);
  using(file, flag ?? defaultFlag, mode, (fd) => system(() => host.write(fd, content), "write"));
}

export const writeFile = (file: unknown, data: unknown, options?: unknown) => writeWhole(file, data, options, "w");
export const appendFile = (file: unknown, data: unknown, options?: unknown) => writeWhole(file, data, options, "a");

/** Reads an offset, a length and a position, which may come as one object. */
function span(buffer: unknown, rest: unknown[]): [Uint8Array, number | undefined] {
  const bytes = ArrayBuffer.isView(buffer) && bytesOf(buffer);
  if (!bytes) throw wrongType("buffer", "an instance of Buffer, TypedArray, or DataView", buffer);
  const [first] = rest as [Record<string, unknown> | null];
  const [offset, length, position] = typeof first === "object" && first !== null ? [first.offset, first.length, first.position] : rest;
  const room = bytes.subarray(checkInteger(offset ?? 0, "offset", 0, bytes.length));
  const at = checkInteger(typeof position === "bigint" ? Number(position) : (position ?? -1), "position", -1);
  return [room.subarray(0, checkInteger(length ?? room.length, "length", 0, room.length)), at < 0 ? undefined : at];
}

export function read(fd: unknown, buffer: unknown, ...rest: unknown[]): number {
  const [room, position] = span(buffer, rest);
  return system(() => host.read(toDescriptor(fd), room, position), "read");
}

export function write(fd: unknown, data: unknown, ...rest: unknown[]): number {
  const content = toData(data, rest[1], "buffer");
  const [bytes, position] = typeof data !== "string" ? span(data, rest) : [content, typeof rest[0] === "number" && rest[0] >= 0 ? rest[0] : undefined];
  return system(() => host.write(toDescriptor(fd), bytes, position), "write");
}

export function fstat(fd: unknown, options?: Options): Stats {
  if (options?.bigint) throw unsupported("The option bigint of node:fs");
  return new Stats(system(() => host.fstat(toDescriptor(fd)), "fstat"));
}

export function ftruncate(fd: unknown, size: unknown = 0): void {
  system(() => host.ftruncate(toDescriptor(fd), Math.max(0, checkInteger(size, "len", -Infinity))), "ftruncate");
}

export function truncate(path: unknown, size?: unknown): void {
  using(path, "r+", undefined, (fd) => ftruncate(fd, size));
}

export function fchmod(fd: unknown, mode: unknown): void {
  system(() => host.chmod(host.fstat(toDescriptor(fd))[4], toMode(mode)), "fchmod");
}

/** A job's changes become durable together, when it ends. */
export function fsync(fd: unknown): void {
  system(() => host.fstat(toDescriptor(fd)), "fsync");
}
export const fdatasync = fsync;

export function copyFile(source: unknown, destination: unknown, mode?: number): void {
  const [from, to] = [toPath(source, "src"), toPath(destination, "dest")];
  const opened: number[] = [];
  try {
    opened.push(host.open(from, 0, 0));
    const [permissions, , , , path] = host.fstat(opened[0]);
    if ((permissions & S_IFMT) === S_IFDIR) throw "EISDIR";
    opened.push(host.open(to, O_WRONLY | O_CREAT | ((mode ?? 0) & COPYFILE_EXCL ? O_EXCL : 0), permissions & 0o777));
    const [kind, , , , target] = host.fstat(opened[1]);
    if (target === path) return;
    host.copy(opened[1], opened[0]);
    if ((kind & S_IFMT) === constants.S_IFREG) host.chmod(to, permissions);
  } catch (thrown) {
    throw systemError(thrown, "copyfile", from, to);
  } finally {
    opened.forEach((fd) => host.close(fd));
  }
}
