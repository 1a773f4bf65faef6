// The calls of node:fs that work on names. Each export is one of them, without "Sync".
import type { Buffer } from "./buffer.ts";
import { checkInteger, type Coded, coded, system, systemError, unsupported } from "./errors.ts";
import { constants, type Options, spell, toMilliseconds, toMode, toOptions, toPath } from "./fs-arguments.ts";
import { copyFile } from "./fs-content.ts";
import { Dirent, Stats } from "./fs-stats.ts";
import { host } from "./host.ts";
import { dirname, join, resolve } from "./path.ts";

const { S_IFDIR, W_OK, X_OK } = constants;

function describe(given: unknown, options: Options | undefined, follow: boolean): Stats | undefined {
  const path = toPath(given);
  if (options?.bigint) throw unsupported("The option bigint of node:fs");
  try {
    return new Stats(host.stat(path, follow));
  } catch (thrown) {
    if (options?.throwIfNoEntry === false && (thrown === "ENOENT" || thrown === "ENOTDIR")) return undefined;
    throw systemError(thrown, follow ? "stat" : "lstat", path);
  }
}

export const stat = (path: unknown, options?: Options) => describe(path, options, true);
export const lstat = (path: unknown, options?: Options) => describe(path, options, false);

/** Makes a call whose errors name one path. */
function onPath<T>(given: unknown, syscall: string, call: (path: string) => T): T {
  const path = toPath(given);
  return system(() => call(path), syscall, path);
}

export function access(given: unknown, wanted?: number): void {
  onPath(given, "access", (path) => {
    const asked = checkInteger(wanted ?? 0, "mode", 0, 7);
    const [mode, , , , , readOnly] = host.stat(path, true);
    if (asked & W_OK && readOnly) throw "EROFS";
    if (asked & X_OK && !(mode & 0o111) && host.kind(path) !== S_IFDIR) throw "EACCES";
  });
}

function list(path: string, withKinds: boolean): string[] {
  const names = system(() => host.readdir(path, withKinds), "scandir", path);
  return names === "" ? [] : names.split("/");
}

export function readdir(given: unknown, options?: unknown): (string | Buffer | Dirent)[] {
  const root = toPath(given);
  const { encoding, withFileTypes, recursive } = toOptions(options);
  if (!withFileTypes && !recursive) return encoding ? list(root, false).map((name) => spell(name, encoding)) : list(root, false);
  const found = [];
  const queue = [""];
  for (const below of queue) {
    const parent = below ? join(root, below.slice(0, -1)) : root;
    for (const entry of list(parent, true)) {
      const [kind, name] = [entry.charCodeAt(0) << 12, entry.slice(1)];
      found.push(withFileTypes ? new Dirent(spell(name, encoding) as string, kind, parent) : spell(below + name, encoding));
      // Node follows a link to a directory only when it gives bare names.
      const linked = !withFileTypes && kind === constants.S_IFLNK && host.kind(`${parent}/${name}`) === S_IFDIR;
      if (recursive && (kind === S_IFDIR || linked)) queue.push(`${below}${name}/`);
    }
  }
  return found;
}

/** Returns the first directory that it made. */
function makeWithParents(path: string, mode: number): string | undefined {
  try {
    host.mkdir(path, mode);
    return path;
  } catch (thrown) {
    if (thrown === "EEXIST" && host.stat(path, true) && host.kind(path) === S_IFDIR) return undefined;
    if (thrown !== "ENOENT" || dirname(path) === path || path === "") throw thrown;
  }
  const first = makeWithParents(dirname(path), mode);
  if (host.kind(path) !== S_IFDIR) host.mkdir(path, mode);
  return first ?? path;
}

export function mkdir(given: unknown, options?: Options | number | string): string | undefined {
  const { mode = 0o777, recursive } = typeof options === "object" ? (options ?? {}) : ({ mode: options } as Options);
  return onPath(given, "mkdir", (path) => (recursive ? makeWithParents(path, toMode(mode)) : void host.mkdir(path, toMode(mode))));
}

export function mkdtemp(prefix: unknown, options?: unknown): string | Buffer {
  const random = new Uint8Array(6);
  host.random(random);
  const path = toPath(prefix, "prefix") + random.toBase64().replace(/\W/g, "x").slice(0, 6);
  system(() => host.mkdir(path, 0o700), "mkdtemp", `${path.slice(0, -6)}XXXXXX`);
  return spell(path, toOptions(options).encoding);
}

/** Is an error that Node raises itself, in the words of a system call. */
function refusal(code: string, summary: string, syscall: string, detail: string, path: string): Coded {
  const [name, errno] = code.includes("EISDIR") ? ["EISDIR", 21] : code.includes("EEXIST") ? ["EEXIST", 17] : ["EINVAL", 22];
  return Object.assign(coded(Error, code, `${summary}: ${syscall} returned ${name} (${detail}) ${path}`), { name: "SystemError", errno, syscall, path });
}

export function rm(given: unknown, options?: Options): void {
  const path = toPath(given);
  let found;
  try {
    found = lstat(path)!;
  } catch (error) {
    if (options?.force && (error as Coded).code === "ENOENT") return;
    throw error;
  }
  if (found.isDirectory() && !options?.recursive) throw refusal("ERR_FS_EISDIR", "Path is a directory", "rm", "is a directory", path);
  system(() => host.removeAll(path), found.isDirectory() ? "rmdir" : "unlink", path);
}

export function rmdir(path: unknown, options?: Options): void {
  onPath(path, "rmdir", options?.recursive && lstat(path)!.isDirectory() ? host.removeAll : host.rmdir);
}

export const unlink = (path: unknown) => onPath(path, "unlink", host.unlink);
export const chmod = (given: unknown, mode: unknown) => onPath(given, "chmod", (path) => host.chmod(path, toMode(mode)));
export const readlink = (path: unknown, options?: unknown) => spell(onPath(path, "readlink", host.readlink), toOptions(options).encoding);
export const realpath = (path: unknown, options?: unknown) => spell(onPath(resolve(toPath(path)), "lstat", host.realpath), toOptions(options).encoding);

const setTimes = (syscall: string, follow: boolean) => (given: unknown, accessed: unknown, modified: unknown) => {
  toMilliseconds(accessed);
  onPath(given, syscall, (path) => host.utimes(path, toMilliseconds(modified), follow));
};
export const utimes = setTimes("utime", true);
export const lutimes = setTimes("lutime", false);

export function rename(source: unknown, destination: unknown): void {
  const [from, to] = [toPath(source, "oldPath"), toPath(destination, "newPath")];
  system(() => host.rename(from, to), "rename", from, to);
}

export function symlink(target: unknown, path: unknown): void {
  const [from, to] = [toPath(target, "target"), toPath(path)];
  system(() => host.symlink(from, to), "symlink", from, to);
}

interface CopyOptions {
  recursive?: boolean;
  force?: boolean;
  errorOnExist?: boolean;
  dereference?: boolean;
  preserveTimestamps?: boolean;
  verbatimSymlinks?: boolean;
  filter?(from: string, to: string): unknown;
}

function checkCopy(from: string, to: string, source: Stats, existing: Stats | undefined, recursive?: boolean): void {
  const refuse = (code: string, summary: string, detail: string) => refusal(code, summary, "cp", detail, to);
  if (existing?.ino === source.ino) throw refuse("ERR_FS_CP_EINVAL", "Invalid src or dest", "src and dest cannot be the same");
  if (existing && existing.isDirectory() !== source.isDirectory()) {
    const code = source.isDirectory() ? "ERR_FS_CP_DIR_TO_NON_DIR" : "ERR_FS_CP_NON_DIR_TO_DIR";
    throw refuse(code, "Cannot overwrite a file with one of another kind", `only one of ${from} and ${to} is a directory`);
  }
  if (!source.isDirectory()) return;
  if (resolve(to).startsWith(resolve(from) + "/")) throw refuse("ERR_FS_CP_EINVAL", "Invalid src or dest", `cannot copy ${from} to a subdirectory of self`);
  if (!recursive) throw refusal("ERR_FS_EISDIR", "Path is a directory", "cp", `${from} is a directory (not copied)`, from);
}

export function cp(source: unknown, destination: unknown, options: CopyOptions = {}): void {
  const [from, to] = [toPath(source, "src"), toPath(destination, "dest")];
  const wanted = options.filter ? options.filter(from, to) : true;
  if (wanted instanceof Promise) throw unsupported("A filter of fs.cp that is asynchronous");
  if (!wanted) return;
  const found = describe(from, undefined, Boolean(options.dereference))!;
  const existing = describe(to, { throwIfNoEntry: false }, Boolean(options.dereference));
  checkCopy(from, to, found, existing, options.recursive);
  mkdir(dirname(to), { recursive: true });
  if (found.isDirectory()) {
    if (!existing) mkdir(to);
    for (const name of list(from, false)) cp(join(from, name), join(to, name), options);
    if (!existing) chmod(to, found.mode);
  } else if (found.isSymbolicLink()) {
    const target = readlink(from) as string;
    if (existing?.isSymbolicLink()) unlink(to);
    symlink(options.verbatimSymlinks ? target : resolve(dirname(from), target), to);
  } else if (!existing || (options.force ?? true)) {
    if (existing) unlink(to);
    copyFile(from, to);
    if (options.preserveTimestamps) utimes(to, found.atime, found.mtime);
  } else if (options.errorOnExist) {
    throw refusal("ERR_FS_CP_EEXIST", "Target already exists", "cp", `${to} already exists`, to);
  }
}
