// Finds the file that a specifier means, by Node's rules, and with a bundler's leniency over extensions.
import { type Bag, coded, unsupported } from "./errors.ts";
import { constants } from "./fs-arguments.ts";
import { host } from "./host.ts";
import { dirname, resolve as absolute } from "./path.ts";
import { fileURLToPath } from "./url.ts";

export type Condition = "import" | "require";

const extensions = [".js", ".ts", ".mjs", ".mts", ".cjs", ".cts", ".tsx", ".jsx", ".json"];

const nodeModules = `assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel dns domain events fs http
  http2 https inspector module net os path perf_hooks process punycode querystring readline repl stream string_decoder sys timers tls
  trace_events tty url util v8 vm wasi worker_threads zlib`.split(/\s+/);

const isFile = (path: string) => host.kind(path) === constants.S_IFREG;

export function readJSON(path: string): unknown {
  try {
    return JSON.parse(host.readFile(path, true).replace(/^\ufeff/, ""));
  } catch (error) {
    throw error instanceof SyntaxError ? new SyntaxError(`${path}: ${error.message}`) : error;
  }
}

const manifests = new Map<string, Bag>();

function manifest(dir: string): Bag | undefined {
  if (!manifests.has(dir) && isFile(`${dir}/package.json`)) manifests.set(dir, Object(readJSON(`${dir}/package.json`)));
  return manifests.get(dir);
}

/** Yields a directory and those above it, as far as the job can see them. */
function* upwards(dir: string): Generator<string> {
  for (; dir !== "/" && dir !== "/tmp"; dir = dirname(dir)) yield dir;
}

/** Returns the directory and the package.json of the package that a directory is in. */
export function packageOf(dir: string): [string, Bag] | [] {
  const root = upwards(dir).find(manifest);
  return root ? [root, manifest(root)!] : [];
}

function asFile(path: string): string | undefined {
  if (isFile(path)) return path;
  // TypeScript's sources name each other by what they will be compiled to.
  const sources = /\.[cm]?jsx?$/.test(path) ? [path.replace(/js(x?)$/, "ts$1"), path.replace(/\.js$/, ".tsx")] : [];
  return [...sources, ...extensions.map((extension) => path + extension)].find(isFile);
}

function asFileOrDirectory(path: string): string | undefined {
  const file = asFile(path);
  if (file || host.kind(path) !== constants.S_IFDIR) return file;
  const main = manifest(path)?.main;
  return (typeof main === "string" && (asFile(absolute(path, main)) ?? asFile(absolute(path, main, "index")))) || asFile(`${path}/index`);
}

/** Chooses among conditions and fallbacks. Null says that the package forbids the path. */
function choose(target: unknown, condition: Condition): string | null | undefined {
  if (typeof target !== "object" || target === null) return typeof target === "string" ? target : null;
  for (const [key, value] of Object.entries(target)) {
    const chosen = Array.isArray(target) || key === condition || key === "node" || key === "default" ? choose(value, condition) : undefined;
    if (chosen !== undefined) return chosen;
  }
  return undefined;
}

/** Looks a name up in "exports" or "imports", whose keys may hold one star. */
function lookUp(map: Bag, name: string, condition: Condition): string | null | undefined {
  if (Object.hasOwn(map, name)) return choose(map[name], condition);
  const [best] = Object.keys(map)
    .map((key) => key.split("*"))
    .filter(([start, end]) => end !== undefined && name.length > start.length + end.length && name.startsWith(start) && name.endsWith(end))
    .sort((a, b) => b[0].length - a[0].length || b[1].length - a[1].length);
  return best && choose(map[best.join("*")], condition)?.replaceAll("*", () => name.slice(best[0].length, name.length - best[1].length));
}

function inPackage(root: string, subpath: string, condition: Condition): string | undefined {
  const exports = manifest(root)?.exports;
  if (exports === undefined || exports === null) return asFileOrDirectory(absolute(root, subpath));
  const hasSubpaths = typeof exports === "object" && Object.keys(exports)[0]?.startsWith(".");
  const target = lookUp(hasSubpaths ? (exports as Bag) : { ".": exports }, subpath, condition);
  if (!target) throw coded(Error, "ERR_PACKAGE_PATH_NOT_EXPORTED", `Package subpath '${subpath}' is not defined by "exports" in ${root}/package.json`);
  return asFile(absolute(root, target));
}

function findPackage(specifier: string, dir: string, condition: Condition): string | undefined {
  const name = specifier.split("/", specifier.startsWith("@") ? 2 : 1).join("/");
  const [ownRoot, own] = packageOf(dir);
  if (own?.name === name && own.exports) return inPackage(ownRoot!, "." + specifier.slice(name.length), condition);
  for (const above of upwards(dir)) {
    const root = `${above}/node_modules/${name}`;
    const found = host.kind(root) === constants.S_IFDIR ? inPackage(root, "." + specifier.slice(name.length), condition) : asFile(root);
    if (found) return found;
  }
  return undefined;
}

function findFile(specifier: string, dir: string, condition: Condition): string | undefined {
  if (specifier.startsWith("file:")) return asFileOrDirectory(fileURLToPath(specifier));
  if (/^\.{0,2}\/|^\.\.?$/.test(specifier)) return asFileOrDirectory(absolute(dir, specifier));
  if (/^[a-z]+:/.test(specifier)) throw coded(Error, "ERR_UNSUPPORTED_ESM_URL_SCHEME", `Cannot import '${specifier}': only the workspace's files can be`);
  if (!specifier.startsWith("#")) return findPackage(specifier, dir, condition);
  const [root, own] = packageOf(dir);
  const target = own && lookUp(Object(own.imports), specifier, condition);
  return target && !target.startsWith("#") ? findFile(target, root!, condition) : undefined;
}

/** Returns the name of a built-in module, or the real path of a file. */
export function resolve(specifier: string, importer: string, condition: Condition, builtIns: Map<string, unknown>): string {
  if (builtIns.has(specifier)) return specifier;
  if (builtIns.has(`node:${specifier}`)) return `node:${specifier}`;
  if (specifier.startsWith("node:") || (nodeModules.includes(specifier.split("/", 1)[0]) && !specifier.endsWith("/"))) {
    throw unsupported(`The module node:${specifier.replace(/^node:/, "")}`);
  }
  const found = findFile(specifier, importer.startsWith("/") ? dirname(importer) : host.cwd(), condition);
  if (found) return host.realpath(found);
  throw coded(Error, condition === "import" ? "ERR_MODULE_NOT_FOUND" : "MODULE_NOT_FOUND", `Cannot find module '${specifier}' imported from ${importer}`);
}
