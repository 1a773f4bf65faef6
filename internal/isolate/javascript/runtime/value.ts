// A module's value as JSON. JSON.stringify would drop or change some things without a word: those are errors here.
import { coded } from "./errors.ts";

const lossy = [Map, Set, WeakMap, WeakSet, Promise, RegExp, Error, ArrayBuffer, Iterator];

/** Names a value that JSON cannot hold. */
function fault(value: unknown): string | undefined {
  switch (typeof value) {
    case "number":
      return Number.isFinite(value) ? undefined : String(value);
    case "bigint":
    case "function":
    case "symbol":
      return `a ${typeof value}`;
    case "object": {
      if (value === null || Array.isArray(value) || value.constructor === Object) return undefined;
      return ArrayBuffer.isView(value) || lossy.some((kind) => value instanceof kind) ? `an instance of ${value.constructor.name}` : undefined;
    }
  }
  return undefined;
}

/** Returns nothing for undefined. */
export function toJSON(value: unknown): string | undefined {
  const holders: unknown[] = [];
  const keys: string[] = [];
  return JSON.stringify(value, function (this: unknown, key: string, item: unknown) {
    if (typeof item === "string" || typeof item === "boolean") return item;
    while (holders.length > 0 && holders[holders.length - 1] !== this) holders.pop();
    keys[holders.length] = key;
    const isObject = typeof item === "object" && item !== null;
    const what = isObject && holders.includes(item) ? "a cycle" : fault(item);
    if (what) {
      const path = keys.slice(1, holders.length + 1).map((step, n) => (Array.isArray(holders[n]) ? `[${step}]` : `.${step}`));
      throw coded(TypeError, "ERR_NOT_JSON", `JSON cannot hold the module's value: value${path.join("")} is ${what}`);
    }
    if (isObject) holders.push(item);
    return item;
  });
}
