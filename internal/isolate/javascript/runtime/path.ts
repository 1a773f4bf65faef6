// node:path, for POSIX. It works on text alone: where a path leads is the host's to say.
import { checkString, wrongType } from "./errors.ts";
import { host } from "./host.ts";

/** Drops "." and empty names, and takes each ".." with the name before it. */
function names(path: string): string[] {
  const kept: string[] = [];
  for (const name of path.split("/")) {
    if (name === ".." && kept.length > 0 && kept.at(-1) !== "..") kept.pop();
    else if (name !== "" && name !== "." && (name !== ".." || path[0] !== "/")) kept.push(name);
  }
  return kept;
}

function withoutTrailingSlashes(path: string): string {
  let end = path.length;
  while (path[end - 1] === "/") end--;
  return path.slice(0, end);
}

export function normalize(path: string): string {
  const root = isAbsolute(path) ? "/" : "";
  const rest = names(path).join("/");
  return root && !rest ? root : root + (rest || ".") + (path.endsWith("/") ? "/" : "");
}

export function isAbsolute(path: string): boolean {
  return checkString(path, "path")[0] === "/";
}

export function join(...paths: string[]): string {
  return normalize(paths.filter((path) => checkString(path, "path") !== "").join("/"));
}

export function resolve(...paths: string[]): string {
  let joined = "";
  for (let n = paths.length - 1; n >= 0 && joined[0] !== "/"; n--) {
    if (checkString(paths[n], `paths[${n}]`) !== "") joined = `${paths[n]}/${joined}`;
  }
  return "/" + names(joined[0] === "/" ? joined : `${host.cwd()}/${joined}`).join("/");
}

export function relative(from: string, to: string): string {
  const [up, down] = [names(resolve(checkString(from, "from"))), names(resolve(checkString(to, "to")))];
  let shared = 0;
  while (shared < up.length && up[shared] === down[shared]) shared++;
  return [...up.slice(shared).fill(".."), ...down.slice(shared)].join("/");
}

export function dirname(path: string): string {
  const slash = withoutTrailingSlashes(checkString(path, "path")).lastIndexOf("/");
  if (slash <= 0) return path[0] === "/" ? "/" : ".";
  return slash === 1 && path[0] === "/" ? "//" : path.slice(0, slash);
}

export function basename(path: string, suffix = ""): string {
  const trimmed = withoutTrailingSlashes(checkString(path, "path"));
  const name = trimmed.slice(trimmed.lastIndexOf("/") + 1);
  if (checkString(suffix, "suffix") === path) return "";
  return suffix !== "" && suffix !== name && name.endsWith(suffix) ? name.slice(0, -suffix.length) : name;
}

export function extname(path: string): string {
  const name = basename(path);
  const dot = name.lastIndexOf(".");
  return dot <= 0 || name === ".." ? "" : name.slice(dot);
}

type Parts = Record<"root" | "dir" | "base" | "ext" | "name", string>;

export function parse(path: string): Parts {
  const [root, base, ext] = [isAbsolute(path) ? "/" : "", basename(path), extname(path)];
  const slash = withoutTrailingSlashes(path).lastIndexOf("/");
  return { root, dir: slash > 0 ? path.slice(0, slash) : root, base, ext, name: base.slice(0, base.length - ext.length) };
}

export function format(parts: Partial<Parts>): string {
  if (typeof parts !== "object" || parts === null) throw wrongType("pathObject", "of type object", parts);
  const dir = parts.dir || parts.root;
  const base = parts.base || (parts.name || "") + (parts.ext ? (parts.ext[0] === "." ? "" : ".") + parts.ext : "");
  return !dir ? base : dir === parts.root ? dir + base : `${dir}/${base}`;
}

export const toNamespacedPath = (path: string) => path;
export const sep = "/";
export const delimiter = ":";
