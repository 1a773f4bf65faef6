// Shows values as Node's util.inspect does.
import type { Bag } from "./errors.ts";
import { host } from "./host.ts";
import { arrange, type Shape } from "./layout.ts";

export const custom = Symbol.for("nodejs.util.inspect.custom");

const defaults = {
  depth: 2 as number | null,
  breakLength: 80,
  compact: 3 as number | boolean,
  maxArrayLength: 100 as number | null,
  maxStringLength: 10000 as number | null,
  sorted: false,
  customInspect: true,
};
export type Options = Partial<typeof defaults>;

const escapes: Record<string, string> = { "\b": "\\b", "\t": "\\t", "\n": "\\n", "\f": "\\f", "\r": "\\r", "\\": "\\\\", "'": "\\'" };

function quote(text: string): string {
  const mark = !text.includes("'") ? "'" : !text.includes('"') ? '"' : !/`|\$\{/.test(text) ? "`" : "'";
  const escape = (character: string) => {
    const code = character.charCodeAt(0).toString(16).toUpperCase();
    return character === "'" && mark !== "'" ? character : (escapes[character] ?? (code.length > 2 ? `\\u${code.toLowerCase()}` : `\\x${code.padStart(2, "0")}`));
  };
  return mark + text.replace(/[\p{Cc}\p{Cs}'\\]/gu, escape) + mark;
}

const plural = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Returns null for an object that has no prototype. */
function className(value: object): string | null {
  for (let owner: object | null = value; owner; owner = Object.getPrototypeOf(owner)) {
    const constructor: unknown = Object.getOwnPropertyDescriptor(owner, "constructor")?.value;
    if (typeof constructor === "function" && constructor.name !== "" && constructor.prototype && value instanceof constructor) return constructor.name;
  }
  const parent: object | null = Object.getPrototypeOf(value);
  return parent && `Object <${inspect(parent, { depth: -1, customInspect: false })}>`;
}

function functionHead(value: { name: string }, name: string | null): string {
  if (/^class\b[^(]*[{(]/.test(Function.prototype.toString.call(value)) && Object.hasOwn(value, "prototype")) {
    const parent = (Object.getPrototypeOf(value) as Bag | null)?.name;
    return `[class ${value.name || "(anonymous)"}${parent ? ` extends ${String(parent)}` : ""}]`;
  }
  return `[${name ?? "Function"}${value.name ? `: ${value.name}` : " (anonymous)"}]`;
}

function errorHead(error: Error, name: string | null): string {
  let stack = error.stack ? String(error.stack) : Error.prototype.toString.call(error);
  if (name?.endsWith("Error") && !stack.split(/[:\n]/, 1)[0].includes(name)) {
    stack = stack.replace(/^\w*Error\b/, (written) => (name.includes(written) ? name : `${name} [${written}]`));
  }
  return stack.includes("\n    at ") ? stack : `[${stack}]`;
}

class Inspector {
  readonly options: typeof defaults;
  #ancestors: object[] = [];
  #cycles = new Map<object, number>();
  #indent = 0;
  /** The level of the object that was begun last, which tells how deeply its parents nest. */
  #lastLevel = 0;

  constructor(options?: Options) {
    this.options = { ...defaults, ...options };
  }

  show(value: unknown, level: number): string {
    if (typeof value === "string") return this.#string(value);
    if (typeof value === "bigint") return `${value}n`;
    if (Object(value) !== value) return Object.is(value, -0) ? "-0" : String(value);
    const object = value as Bag;
    const method = this.options.customInspect && object[custom];
    if (typeof method === "function" && (object.constructor as unknown as Bag | undefined)?.prototype !== object) {
      const depth = this.options.depth === null ? null : this.options.depth - level;
      const shown: unknown = method.call(object, depth, { ...this.options, depth, stylize: (text: string) => text }, inspect);
      if (shown !== object) return typeof shown === "string" ? this.#indented(shown) : this.show(shown, level);
    }
    if (!this.#ancestors.includes(object)) return this.#object(object, level);
    if (!this.#cycles.has(object)) this.#cycles.set(object, this.#cycles.size + 1);
    return `[Circular *${this.#cycles.get(object)}]`;
  }

  #indented(text: string): string {
    return text.replaceAll("\n", "\n" + " ".repeat(this.#indent));
  }

  #string(text: string): string {
    const cut = text.length - (this.options.maxStringLength ?? Infinity);
    if (cut > 0) text = text.slice(0, -cut);
    const long = text.length > 16 && text.length > this.options.breakLength - this.#indent - 4 && this.options.compact !== true;
    const lines = long ? text.split(/(?<=\n)/) : [text];
    return lines.map(quote).join(this.#indented(" +\n  ")) + (cut > 0 ? `... ${plural(cut, "more character")}` : "");
  }

  #nested(value: unknown, level: number): string {
    this.#indent += 2;
    const shown = this.show(value, level + 1);
    this.#indent -= 2;
    return shown;
  }

  #value(owner: object, key: PropertyKey, level: number): string {
    const { get, set, value } = Object.getOwnPropertyDescriptor(owner, key) ?? { value: (owner as Bag)[key] };
    return get || set ? `[${[get && "Getter", set && "Setter"].filter(Boolean).join("/")}]` : this.#nested(value, level);
  }

  #property(owner: object, key: string | symbol, level: number): string {
    const visible = typeof key === "string" && Object.prototype.propertyIsEnumerable.call(owner, key);
    const name = !visible ? `[${String(key)}]` : key === "__proto__" ? "['__proto__']" : /^[a-zA-Z_]\w*$/.test(key) ? key : quote(key);
    return `${name}: ${this.#value(owner, key, level)}`;
  }

  #limited<T>(items: Iterable<T>, count: number, show: (item: T) => string): string[] {
    const shown = Iterator.from(items).take(this.options.maxArrayLength ?? Infinity).map(show).toArray();
    return shown.length < count ? [...shown, `... ${plural(count - shown.length, "more item")}`] : shown;
  }

  #elements(array: unknown[], indexes: string[], level: number): string[] {
    const shown = [];
    const limit = this.options.maxArrayLength ?? Infinity;
    let at = 0;
    for (let next = 0; at < array.length && shown.length < limit; ) {
      const present = next < indexes.length ? Number(indexes[next]) : array.length;
      shown.push(present > at ? `<${plural(present - at, "empty item")}>` : this.#value(array, indexes[next++], level));
      at = present > at ? present : at + 1;
    }
    return at < array.length ? [...shown, `... ${plural(array.length - at, "more item")}`] : shown;
  }

  /** Says what stands before an object's braces, and in them besides its keys, which it may change. */
  #describe(value: object, label: (size?: number) => string, keys: (string | symbol)[], level: number): Shape & { items?: () => string[] } {
    const dropIndexes = () => keys.splice(0, keys.findLastIndex((key) => typeof key === "string" && /^(0|[1-9]\d{0,8})$/.test(key)) + 1) as string[];
    if (Array.isArray(value)) {
      const indexes = dropIndexes();
      return { open: label() === "Array" ? "[" : `${label(value.length)} [`, list: value, items: () => this.#elements(value, indexes, level) };
    }
    if (ArrayBuffer.isView(value) && !(value instanceof DataView)) {
      const list = value as Uint8Array;
      dropIndexes();
      return { open: `${label(list.length)} [`, list, items: () => this.#limited(list, list.length, (n) => this.show(n, level)) };
    }
    if (value instanceof Map) {
      const entry = ([key, item]: unknown[]) => `${this.#nested(key, level)} => ${this.#nested(item, level)}`;
      return { open: `${label(value.size)} {`, items: () => this.#limited(value, value.size, entry) };
    }
    if (value instanceof Set) return { open: `${label(value.size)} {`, items: () => this.#limited(value, value.size, (item) => this.#nested(item, level)) };
    if (typeof value === "function") return { open: "{", head: functionHead(value, className(value)) };
    if (value instanceof RegExp) return { open: "{", head: String(value) };
    if (value instanceof Date) return { open: "{", head: Number.isNaN(value.getTime()) ? "Invalid Date" : value.toISOString() };
    if (value instanceof Error) {
      const head = errorHead(value, className(value));
      const others = keys.filter((key) => !(key === "name" || key === "message" || key === "stack") || !head.includes(String(value[key])));
      keys.splice(0, keys.length, ...others, ...["cause", "errors"].filter((key) => Object.hasOwn(value, key) && !others.includes(key)));
      return { open: "{", head: this.#indented(head) };
    }
    if ([Number, String, Boolean, BigInt, Symbol].some((kind) => value instanceof kind)) {
      dropIndexes();
      return { open: "{", head: `[${className(value)}: ${this.show(value.valueOf(), level)}]` };
    }
    return { open: label() === "Object" ? "{" : `${label()} {`, items: () => this.#internals(value, level) };
  }

  #internals(value: object, level: number): string[] {
    if (value instanceof WeakMap || value instanceof WeakSet) return ["<items unknown>"];
    if (value instanceof Promise) {
      const state = host.promiseState(value);
      return [state <= 0 ? "<pending>" : (state === 2 ? "<rejected> " : "") + this.#nested(host.promiseResult(value), level)];
    }
    if (value instanceof ArrayBuffer) return [`[Uint8Contents]: <${hexadecimal(new Uint8Array(value), 100)}>`, `byteLength: ${value.byteLength}`];
    return [];
  }

  #object(value: Bag, level: number): string {
    const name = className(value);
    const tag = name !== null && Object.prototype.propertyIsEnumerable.call(value, Symbol.toStringTag) ? "" : value[Symbol.toStringTag];
    const kind = Array.isArray(value) ? "Array" : tag === "Module" ? tag : "Object";
    const label = (size?: number) => {
      const sized = (name ?? kind) + (size === undefined ? "" : `(${size})`);
      return (name === null ? `[${sized}: null prototype]` : sized) + (typeof tag === "string" && tag && tag !== (name ?? kind) ? ` [${tag}]` : "");
    };
    const keys = [...Object.keys(value), ...Object.getOwnPropertySymbols(value).filter((key) => Object.prototype.propertyIsEnumerable.call(value, key))];
    const shape = this.#describe(value, label, keys, level);
    if (shape.head && keys.length === 0) return shape.head;
    if (keys.length === 0 && (shape.list?.length ?? value.size ?? shape.items!().length) === 0) return shape.open + (shape.list ? "]" : "}");
    if (this.options.depth !== null && level > this.options.depth) return name === null ? label() : `[${label()}]`;
    this.#ancestors.push(value);
    this.#lastLevel = level;
    const items = shape.items?.() ?? [];
    const properties = keys.map((key) => this.#property(value, key, level));
    this.#ancestors.pop();
    const entries = [...items, ...properties];
    if (this.options.sorted && !shape.list) entries.sort();
    if (this.#cycles.has(value)) shape.head = `<ref *${this.#cycles.get(value)}>${shape.head ? " " + shape.head : ""}`;
    return arrange(shape, entries, { ...this.options, indent: this.#indent, nesting: this.#lastLevel - level });
  }
}

/** Spells bytes as a Buffer and an ArrayBuffer show them. */
export function hexadecimal(bytes: Uint8Array, limit: number): string {
  const shown = bytes.subarray(0, limit).toHex().replace(/..(?!$)/g, "$& ");
  return bytes.length > limit ? `${shown} ... ${plural(bytes.length - limit, "more byte")}` : shown;
}

export function inspect(value: unknown, options?: Options | boolean, depth?: number | null): string {
  return new Inspector(typeof options === "object" ? options : depth === undefined ? undefined : { depth }).show(value, 0);
}
inspect.custom = custom;

function asString(value: unknown): string {
  if (typeof value === "string") return value;
  if (typeof value === "function") return String(value);
  const builtIn = (method: unknown) => typeof method !== "function" || Function.prototype.toString.call(method).includes("[native code]");
  return Object(value) !== value || (builtIn((value as Bag).toString) && builtIn((value as Bag)[Symbol.toPrimitive]))
    ? inspect(value, { depth: 0 })
    : String(value);
}

function asJSON(value: unknown): string {
  try {
    return String(JSON.stringify(value));
  } catch (error) {
    if (error instanceof TypeError && error.message.includes("circular")) return "[Circular]";
    throw error;
  }
}

const asNumber = (parse: (value: never) => number) => (value: unknown) =>
  inspect(typeof value === "bigint" ? value : typeof value === "symbol" ? NaN : parse(value as never));

const directives: Record<string, (value: unknown) => string> = {
  s: asString,
  d: asNumber(Number),
  i: asNumber((value) => parseInt(value)),
  f: (value) => inspect(typeof value === "symbol" ? NaN : parseFloat(value as string)),
  j: asJSON,
  o: (value) => inspect(value, { depth: 4 }),
  O: (value) => inspect(value),
  c: () => "",
};

/** Is util.format. */
export function format(...values: unknown[]): string {
  if (typeof values[0] === "string" && values.length > 1 && values[0].includes("%")) {
    const template = values.shift() as string;
    const filled = template.replace(/%([sdifjoOc%])/g, (whole, letter: string) =>
      letter === "%" ? "%" : values.length > 0 ? directives[letter](values.shift()) : whole,
    );
    values.unshift(filled);
  }
  return values.map((value) => (typeof value === "string" ? value : inspect(value))).join(" ");
}
