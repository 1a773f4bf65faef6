// Gives the engine its modules. It links ES modules itself. Built-in ones, JSON and CommonJS are values
// here, each of which the engine sees through a small module that exports its keys.
import { type Bag, type Callback, checkString, coded, define, system, unsupported } from "./errors.ts";
import { toPath } from "./fs-arguments.ts";
import { host } from "./host.ts";
import { dirname, extname } from "./path.ts";
import { mainPath } from "./process.ts";
import { packageOf, readJSON, resolve } from "./resolve.ts";
import { located, rewritten } from "./stack.ts";
import { pathToFileURL, URL } from "./url.ts";

export const builtIns = new Map<string, unknown>();
const required: Record<string, Bag> = Object.create(null);

/** Is how the text of a module reaches this file. */
const bridge = 'globalThis[Symbol.for("berth.modules")]';

define(globalThis, {
  [Symbol.for("berth.modules")]: {
    valueOf: (name: string) => builtIns.get(name) ?? required[name].exports,
    describe(meta: Bag, path: string) {
      const locate = (specifier: string) => {
        if (/^\.{0,2}\//.test(specifier)) return pathToFileURL(specifier[0] === "/" ? specifier : `${dirname(path)}/${specifier}`).href;
        const name = resolve(specifier, path, "import", builtIns);
        return builtIns.has(name) ? name : pathToFileURL(name).href;
      };
      Object.assign(meta, { url: pathToFileURL(path).href, filename: path, dirname: dirname(path), main: path === mainPath, resolve: locate });
    },
  },
});

function exporting(name: string, value: unknown): string {
  const keys = Object(value) === value && !Array.isArray(value) ? Object.keys(value as object) : [];
  const named = keys.filter((key) => key !== "default" && /^[A-Za-z_$][\w$]*$/.test(key));
  const variables = named.map((key, n) => `let v${n} = value.${key}; export { v${n} as ${key} };`);
  return `const value = ${bridge}.valueOf(${JSON.stringify(name)}); export default value; ${variables.join("")}`;
}

function read(path: string): string {
  const source = path === mainPath ? host.source() : system(() => host.readFile(path, true), "open", path);
  return /^[#\ufeff]/.test(source) ? source.replace(/^\ufeff/, "").replace(/^#!/, "//") : source;
}

/** Returns what the engine is to see of a file, and notes how to lead its places back. */
function prepare(path: string, source: string, typed: boolean, commonJS: boolean): string {
  let mappings;
  if (typed) {
    const result = host.transpile(path === mainPath ? ".ts" : extname(path), source, commonJS);
    if ("fault" in result) throw located(new SyntaxError(result.line > 0 ? result.fault : `Cannot compile ${path}: ${result.fault}`), path, result.line, result.column);
    [source, mappings] = [result.code, result.mappings];
  }
  let prefix = "";
  if (commonJS) prefix = "(function (exports, require, module, __filename, __dirname) {";
  else if (source.includes("import.meta")) prefix = `${bridge}.describe(import.meta, ${JSON.stringify(path)});`;
  if (prefix || typed) rewritten.set(path, { prefix: prefix.length, mappings });
  else rewritten.delete(path);
  return commonJS ? `${prefix}${source}\n})` : prefix + source;
}

const isTyped = (path: string) => /\.([cm]?ts|[jt]sx)$/.test(path);

/** Compiles a file as CommonJS, or returns nothing if it is an ES module. As in Node, its syntax decides where nothing else does. */
function compileCommonJS(path: string, source: string): Callback | undefined {
  const certain = /\.c[jt]s$/.test(path) || isTyped(path);
  if (!certain && (path.endsWith(".mjs") || packageOf(dirname(path))[1]?.type === "module")) return undefined;
  try {
    return host.evaluate(path, prepare(path, source, isTyped(path), true)) as Callback;
  } catch (error) {
    if (certain || !(error instanceof SyntaxError)) throw error;
    return undefined;
  }
}

/** Loads JSON or CommonJS into required, and reports whether the file was either. */
function loadValue(path: string): boolean {
  if (path in required) return true;
  if (/\.(node|wasm)$/.test(path)) throw unsupported(`Importing ${path}`);
  if (path.endsWith(".json")) return Boolean((required[path] = { exports: readJSON(path) }));
  const body = compileCommonJS(path, read(path));
  if (!body) return false;
  const module = (required[path] = { id: path, filename: path, exports: {}, require: createRequire(path) });
  try {
    body.call(module.exports, module.exports, module.require, module, path, dirname(path));
  } catch (error) {
    delete required[path];
    throw error;
  }
  return true;
}

export function createRequire(from: unknown): (specifier: string) => unknown {
  const path = typeof from === "string" && from.startsWith("file:") ? toPath(new URL(from)) : toPath(from, "filename");
  const find = (specifier: string) => resolve(checkString(specifier, "id"), path.endsWith("/") ? `${path}index` : path, "require", builtIns);
  function require(specifier: string): unknown {
    const name = find(specifier);
    if (builtIns.has(name)) return builtIns.get(name);
    if (!loadValue(name)) throw coded(Error, "ERR_REQUIRE_ESM", `require() of ES Module ${name} is not supported: use import`);
    return required[name].exports;
  }
  return Object.assign(require, { resolve: find, cache: required });
}

/** The job's module is tried as JavaScript, which takes no esbuild, unless it may call with type arguments: f<T>(x) is JavaScript too. */
const main = { typed: false, parsed: false };
const callWithTypes = /[^=\s]\s*>\s*[(`]/;

export async function importMain(): Promise<Bag> {
  const source = host.source();
  main.typed = source.includes("<") && callWithTypes.test(source);
  try {
    return await import(mainPath);
  } catch (error) {
    if (main.typed || main.parsed || !(error instanceof SyntaxError)) throw error;
  }
  main.typed = true;
  return await import(mainPath);
}

/** Is the engine's hook for the name of a module. */
export function resolveImport(importer: string, specifier: string): string {
  if (specifier === mainPath) return specifier;
  main.parsed ||= importer === mainPath;
  try {
    return resolve(specifier, importer, "import", builtIns);
  } catch (error) {
    if (!(error instanceof Error) || !(importer === mainPath || (importer.startsWith("/") && host.kind(importer)))) throw error;
    const source = read(importer);
    const at = Math.min(...[...`"'\``].map((mark) => source.indexOf(mark + specifier + mark)).filter((index) => index >= 0));
    const lines = at < Infinity ? source.slice(0, at).split("\n") : [];
    throw located(error, importer, lines.length, (lines.at(-1)?.length ?? 0) + 1);
  }
}

/** Is the engine's hook for the text of a module. */
export function loadImport(name: string): string {
  if (name === mainPath) {
    // An import at the end is resolved only if all before it has parsed, which tells a fault of syntax from a later one.
    return prepare(name, read(name), main.typed, false) + (main.typed ? "" : '\nimport "berth:shell"');
  }
  if (builtIns.has(name)) return exporting(name, builtIns.get(name));
  const isModule = isTyped(name) && !name.endsWith(".cts");
  return !isModule && loadValue(name) ? exporting(name, required[name].exports) : prepare(name, read(name), isTyped(name), false);
}
