import { type Bag, define, unsupported } from "./errors.ts";

function cloneInto(copies: Map<unknown, unknown>, value: unknown): unknown {
  if (typeof value === "function" || typeof value === "symbol" || [Promise, WeakMap, WeakSet, WeakRef].some((kind) => value instanceof kind)) {
    throw new DOMException(`${String(value)} could not be cloned.`, "DataCloneError");
  }
  if (typeof value !== "object" || value === null) return value;
  if (copies.has(value)) return copies.get(value);
  const clone = (part: unknown) => cloneInto(copies, part);
  const remember = <T>(copy: T) => (copies.set(value, copy), copy);
  const builtIn = (name: unknown) => (globalThis as Bag)[name as string] as new (...args: unknown[]) => Bag;
  if (value instanceof Date) return remember(new Date(value.getTime()));
  if (value instanceof RegExp) return remember(new RegExp(value.source, value.flags));
  if (value instanceof ArrayBuffer) return remember(value.slice(0));
  if ([Number, String, Boolean, BigInt].some((kind) => value instanceof kind)) return remember(Object(value.valueOf()));
  if (ArrayBuffer.isView(value)) {
    const view = value as Uint8Array;
    return remember(new (builtIn(view[Symbol.toStringTag]))(clone(view.buffer), view.byteOffset, view.length ?? view.byteLength));
  }
  if (value instanceof Map) {
    const copy = remember(new Map());
    for (const [key, item] of value) copy.set(clone(key), clone(item));
    return copy;
  }
  if (value instanceof Set) {
    const copy = remember(new Set());
    for (const item of value) copy.add(clone(item));
    return copy;
  }
  if (value instanceof Error) {
    const copy = remember(new (builtIn(/^(Eval|Range|Reference|Syntax|Type|URI)Error$/.test(value.name) ? value.name : "Error"))(value.message));
    define(copy, { stack: value.stack, ...("cause" in value && { cause: clone(value.cause) }) });
    return copy;
  }
  const copy = remember(Array.isArray(value) ? new Array(value.length) : {});
  for (const [key, item] of Object.entries(value)) {
    Object.defineProperty(copy, key, { value: clone(item), writable: true, enumerable: true, configurable: true });
  }
  return copy;
}

export function structuredClone(value: unknown, options?: { transfer?: unknown[] }): unknown {
  if (options?.transfer?.length) throw unsupported("The option transfer of structuredClone");
  return cloneInto(new Map(), value);
}
