// URL and URLSearchParams. The host parses.
import { type Bag, checkString, coded, define, wrongType } from "./errors.ts";
import { host, type UrlPart, type UrlParts } from "./host.ts";
import { custom, inspect, type Options } from "./inspect.ts";
import { resolve } from "./path.ts";

type Pair = [string, string];

const text = (value: unknown) => `${value}`.toWellFormed();
const percent = (character: string) => "%" + character.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0");

function formEncode(value: string): string {
  return encodeURIComponent(value).replace(/[!'()~]/g, percent).replaceAll("%20", "+");
}

function formDecode(value: string): string {
  return value.replaceAll("+", " ").replace(/(?:%[0-9a-f]{2})+/gi, (run) => host.decode(Uint8Array.fromHex(run.replaceAll("%", ""))));
}

function parseQuery(query: string): Pair[] {
  const fields = query.replace(/^\?/, "").split("&");
  return fields.filter(Boolean).map((field) => {
    const equals = (field + "=").indexOf("=");
    return [formDecode(field.slice(0, equals)), formDecode(field.slice(equals + 1))];
  });
}

/** Returns the names and values of a list of pairs, or of a record. */
export function pairsOf(given: object): [unknown, unknown][] {
  if (!(Symbol.iterator in given)) return Object.entries(given);
  return Array.from(given as Iterable<Iterable<unknown>>, (pair) => {
    const both = typeof pair === "object" && pair !== null && Symbol.iterator in pair ? [...pair] : [];
    if (both.length !== 2) throw coded(TypeError, "ERR_INVALID_TUPLE", "Each query pair must be an iterable [name, value] tuple");
    return both as [unknown, unknown];
  });
}

/** Ties parameters to their URL: they take its query, and tell it of their changes. */
let tie: (parameters: URLSearchParams, query: string, changed: (query: string) => void) => void;

export class URLSearchParams {
  #pairs: Pair[];
  #changed?: (query: string) => void;

  static {
    tie = (parameters, query, changed) => ([parameters.#pairs, parameters.#changed] = [parseQuery(query), changed]);
  }

  constructor(given?: unknown) {
    this.#pairs = Object(given) === given ? pairsOf(given as object).map(([name, value]) => [text(name), text(value)]) : parseQuery(text(given ?? ""));
  }

  #update(pairs: Pair[]): void {
    this.#pairs = pairs;
    this.#changed?.(this.toString());
  }

  #matcher(name: unknown, value?: unknown): (pair: Pair) => boolean {
    const [wantedName, wantedValue] = [text(name), text(value)];
    return (pair) => pair[0] === wantedName && (value === undefined || pair[1] === wantedValue);
  }

  get size(): number {
    return this.#pairs.length;
  }

  append(name: unknown, value: unknown): void {
    this.#pairs.push([text(name), text(value)]);
    this.#update(this.#pairs);
  }

  delete(name: unknown, value?: unknown): void {
    const matches = this.#matcher(name, value);
    this.#update(this.#pairs.filter((pair) => !matches(pair)));
  }

  get(name: unknown): string | null {
    return this.#pairs.find(this.#matcher(name))?.[1] ?? null;
  }

  getAll(name: unknown): string[] {
    return this.#pairs.filter(this.#matcher(name)).map((pair) => pair[1]);
  }

  has(name: unknown, value?: unknown): boolean {
    return this.#pairs.some(this.#matcher(name, value));
  }

  set(name: unknown, value: unknown): void {
    const matches = this.#matcher(name);
    const first = this.#pairs.find(matches);
    if (!first) return this.append(name, value);
    first[1] = text(value);
    this.#update(this.#pairs.filter((pair) => pair === first || !matches(pair)));
  }

  sort(): void {
    this.#update(this.#pairs.sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0)));
  }

  *entries(): Generator<Pair> {
    for (let n = 0; n < this.#pairs.length; n++) yield [...this.#pairs[n]];
  }

  toString(): string {
    return this.#pairs.map((pair) => pair.map(formEncode).join("=")).join("&");
  }

  [custom](): string {
    const entries = this.#pairs.map(([name, value]) => `${inspect(name)} => ${inspect(value)}`);
    if (entries.join(", ").length > 78) return `URLSearchParams {\n  ${entries.join(",\n  ")} }`;
    return entries.length > 0 ? `URLSearchParams { ${entries.join(", ")} }` : "URLSearchParams {}";
  }
}

/** Gives a class that has entries the web's other ways through them. */
export function makeIterable(kind: { name: string; prototype: { entries(): IteratorObject<Pair> } }): void {
  const methods: Bag & ThisType<typeof kind.prototype> = {
    [Symbol.iterator]: kind.prototype.entries,
    [Symbol.toStringTag]: kind.name,
    keys() {
      return this.entries().map((pair) => pair[0]);
    },
    values() {
      return this.entries().map((pair) => pair[1]);
    },
    forEach(visit: (...args: unknown[]) => void, self?: unknown) {
      for (const [name, value] of this.entries()) visit.call(self, value, name, this);
    },
  };
  define(kind.prototype, methods);
}
makeIterable(URLSearchParams);

const tryParse = (input: unknown, base?: unknown) => host.parseURL(text(input), base === undefined ? undefined : text(base));

function mustParse(input: unknown, base?: unknown): UrlParts {
  const parts = tryParse(input, base);
  if (!parts) throw Object.assign(coded(TypeError, "ERR_INVALID_URL", "Invalid URL"), { input: text(input) }, base !== undefined && { base: text(base) });
  return parts;
}

const settable: UrlPart[] = ["protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"];

export class URL {
  declare protocol: string;
  declare username: string;
  declare password: string;
  declare hostname: string;
  declare pathname: string;
  #parts: UrlParts;
  #parameters?: URLSearchParams;

  static {
    for (const part of settable) {
      Object.defineProperty(this.prototype, part, {
        enumerable: true,
        configurable: true,
        get(this: URL) {
          return this.#parts[part];
        },
        set(this: URL, value: unknown) {
          this.#set(part, text(value));
          if (part === "search") this.#tie();
        },
      });
    }
    define(this.prototype, { [Symbol.toStringTag]: "URL" });
  }

  constructor(input: unknown, base?: unknown) {
    this.#parts = mustParse(input, base);
  }

  static canParse(input: unknown, base?: unknown): boolean {
    return tryParse(input, base) !== undefined;
  }

  static parse(input: unknown, base?: unknown): URL | null {
    return URL.canParse(input, base) ? new URL(input, base) : null;
  }

  #set(part: UrlPart, value: string): void {
    this.#parts = host.parseURL(this.href, undefined, part, value) ?? this.#parts;
  }

  #tie(): void {
    if (this.#parameters) tie(this.#parameters, this.#parts.search, (query) => this.#set("search", query));
  }

  get href(): string {
    return this.#parts.href;
  }

  set href(value: unknown) {
    this.#parts = mustParse(value);
    this.#tie();
  }

  get origin(): string {
    const { protocol, host, pathname } = this.#parts;
    if (protocol === "blob:" && /^https?:/.test(pathname)) return URL.parse(pathname)?.origin ?? "null";
    return /^(https?|wss?|ftp):$/.test(protocol) ? `${protocol}//${host}` : "null";
  }

  get searchParams(): URLSearchParams {
    if (!this.#parameters) {
      this.#parameters = new URLSearchParams();
      this.#tie();
    }
    return this.#parameters;
  }

  toString(): string {
    return this.href;
  }

  toJSON(): string {
    return this.href;
  }

  [custom](_: number, options: Options): string {
    const keys = ["href", "origin", ...settable.slice(0, -1), "searchParams", "hash"] as (keyof URL)[];
    return `URL ${inspect(Object.fromEntries(keys.map((key) => [key, this[key]])), options)}`;
  }
}

export function fileURLToPath(given: unknown): string {
  const url = typeof given === "string" ? new URL(given) : given;
  if (!(url instanceof URL)) throw wrongType("path", "of type string or an instance of URL", given);
  if (url.protocol !== "file:") throw coded(TypeError, "ERR_INVALID_URL_SCHEME", "The URL must be of scheme file");
  if (url.hostname !== "") throw coded(TypeError, "ERR_INVALID_FILE_URL_HOST", 'File URL host must be "localhost" or empty on linux');
  if (/%2f/i.test(url.pathname)) throw coded(TypeError, "ERR_INVALID_FILE_URL_PATH", "File URL path must not include encoded / characters");
  return decodeURIComponent(url.pathname);
}

export function pathToFileURL(path: string): URL {
  const absolute = resolve(checkString(path, "path"));
  const escaped = absolute.replace(/[%\\?#[\]^|~ \t\r\n]/g, percent);
  return new URL(`file://${escaped}${path.endsWith("/") && absolute !== "/" ? "/" : ""}`);
}
