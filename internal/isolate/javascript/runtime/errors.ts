// Errors with Node's codes, and the checks of arguments that throw them.
import { inspect } from "./inspect.ts";

export type Coded = Error & { code: string };
export type AnyFunction = (...args: never[]) => unknown;
export type Callback = (...args: unknown[]) => unknown;
export type Bag = Record<PropertyKey, unknown>;

export function coded(kind: new (message: string) => Error, code: string, message: string): Coded {
  return Object.assign(new kind(message), { code });
}

/** Says that Node has something which is not here. */
export function unsupported(what: string): Coded {
  return coded(Error, "ERR_NEEDS_LINUX", `${what} is not supported in a JavaScript job: run node in a shell job, which goes to Linux`);
}

/** Returns functions that throw, so that importing them does not. */
export function lacking(owner: string, names: string): Bag {
  const stub = (name: string) =>
    function () {
      throw unsupported(owner + name);
    };
  return Object.fromEntries(names.trim().split(/\s+/).map((name) => [name, stub(name)]));
}

function received(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  if (typeof value === "function") return `function ${value.name}`;
  if (typeof value === "object") return value.constructor?.name ? `an instance of ${value.constructor.name}` : inspect(value, { depth: -1 });
  return `type ${typeof value} (${inspect(typeof value === "string" && value.length > 28 ? value.slice(0, 25) + "..." : value)})`;
}

export function wrongType(name: string, expected: string, value: unknown): Coded {
  return coded(TypeError, "ERR_INVALID_ARG_TYPE", `The "${name}" argument must be ${expected}. Received ${received(value)}`);
}

export function wrongValue(name: string, value: unknown, reason = "is invalid"): Coded {
  return coded(TypeError, "ERR_INVALID_ARG_VALUE", `The argument '${name}' ${reason}. Received ${inspect(value)}`);
}

export function outOfRange(name: string, range: string, value: unknown): Coded {
  return coded(RangeError, "ERR_OUT_OF_RANGE", `The value of "${name}" is out of range. It must be ${range}. Received ${inspect(value)}`);
}

export function checkString(value: unknown, name: string): string {
  if (typeof value !== "string") throw wrongType(name, "of type string", value);
  return value;
}

export function checkFunction(value: unknown, name: string): Callback {
  if (typeof value !== "function") throw wrongType(name, "of type function", value);
  return value as Callback;
}

export function checkInteger(value: unknown, name: string, least: number, most = Number.MAX_SAFE_INTEGER): number {
  if (typeof value !== "number") throw wrongType(name, "of type number", value);
  if (!Number.isInteger(value)) throw outOfRange(name, "an integer", value);
  if (value < least || value > most) throw outOfRange(name, `>= ${least} && <= ${most}`, value);
  return value;
}

/** Linux's number and libuv's wording of each error that the host can give. */
const errnos: Record<string, [number, string]> = {
  EPERM: [1, "operation not permitted"],
  ENOENT: [2, "no such file or directory"],
  EIO: [5, "i/o error"],
  EBADF: [9, "bad file descriptor"],
  EACCES: [13, "permission denied"],
  EBUSY: [16, "resource busy or locked"],
  EEXIST: [17, "file already exists"],
  EXDEV: [18, "cross-device link not permitted"],
  ENOTDIR: [20, "not a directory"],
  EISDIR: [21, "illegal operation on a directory"],
  EINVAL: [22, "invalid argument"],
  EMFILE: [24, "too many open files"],
  EFBIG: [27, "file too large"],
  ESPIPE: [29, "invalid seek"],
  EROFS: [30, "read-only file system"],
  ENAMETOOLONG: [36, "name too long"],
  ENOTEMPTY: [39, "directory not empty"],
  ELOOP: [40, "too many symbolic links encountered"],
};

/** Turns the name of an error number into Node's error. Anything else that the host threw stays as it is. */
export function systemError(thrown: unknown, syscall: string, path?: string, dest?: string): unknown {
  if (typeof thrown !== "string") return thrown;
  const [number, text] = errnos[thrown] ?? errnos.EIO;
  const where = (path === undefined ? "" : ` '${path}'`) + (dest === undefined ? "" : ` -> '${dest}'`);
  const error = new Error(`${thrown}: ${text}, ${syscall}${where}`);
  return Object.assign(error, { errno: -number, code: thrown, syscall }, path !== undefined && { path }, dest !== undefined && { dest });
}

/** Makes one call of the host, and throws as Node does. */
export function system<T>(call: () => T, syscall: string, path?: string, dest?: string): T {
  try {
    return call();
  } catch (thrown) {
    throw systemError(thrown, syscall, path, dest);
  }
}

/** Adds properties that do not show in a listing, as those of built-in objects do not. */
export function define(target: object, properties: Bag): void {
  for (const key of Reflect.ownKeys(properties)) {
    Object.defineProperty(target, key, { value: properties[key], writable: true, configurable: true });
  }
}
