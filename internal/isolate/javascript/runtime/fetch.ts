// fetch, with Headers, Request and Response. A body is held whole: there are no streams.
import { bytesOf, TextDecoder } from "./encodings.ts";
import { type Bag, define, lacking, unsupported } from "./errors.ts";
import { AbortSignal } from "./events.ts";
import { host } from "./host.ts";
import { custom, inspect } from "./inspect.ts";
import { startTask } from "./loop.ts";
import { makeIterable, pairsOf, URL, URLSearchParams } from "./url.ts";

const token = /^[\w!#$%&'*+.^`|~-]+$/;

function headerName(name: unknown): string {
  if (!token.test(`${name}`)) throw new TypeError(`"${name}" is an invalid header name.`);
  return `${name}`.toLowerCase();
}

export class Headers {
  #values = new Map<string, string[]>();

  constructor(given?: object) {
    for (const [name, value] of given === undefined ? [] : pairsOf(given)) this.append(name, value);
  }

  append(name: unknown, value: unknown): void {
    const text = `${value}`.replace(/^[ \t\r\n]+|[ \t\r\n]+$/g, "");
    if (/[\0\r\n\u0100-\uffff]/.test(text)) throw new TypeError(`"${text}" is an invalid header value.`);
    this.#values.set(headerName(name), [...(this.#values.get(headerName(name)) ?? []), text]);
  }

  set(name: unknown, value: unknown): void {
    this.delete(name);
    this.append(name, value);
  }

  delete(name: unknown): void {
    this.#values.delete(headerName(name));
  }

  has(name: unknown): boolean {
    return this.#values.has(headerName(name));
  }

  get(name: unknown): string | null {
    return this.#values.get(headerName(name))?.join(headerName(name) === "cookie" ? "; " : ", ") ?? null;
  }

  getSetCookie(): string[] {
    return [...(this.#values.get("set-cookie") ?? [])];
  }

  *entries(): Generator<[string, string]> {
    for (const name of [...this.#values.keys()].sort()) {
      for (const value of name === "set-cookie" ? this.getSetCookie() : [this.get(name)!]) yield [name, value];
    }
  }

  [custom](): string {
    return `Headers ${inspect(Object.fromEntries(this.entries()))}`;
  }
}
makeIterable(Headers);

/** Returns a body's bytes, and leaves it unread unless told to use it. */
let contentOf: (body: Body, use?: boolean) => Uint8Array<ArrayBuffer> | null;

class Body {
  readonly headers: Headers;
  #bytes: Uint8Array<ArrayBuffer> | null = null;
  #used = false;

  static {
    contentOf = (body, use = false) => {
      if (body.#used) throw new TypeError("Body is unusable: Body has already been read");
      body.#used = use && body.#bytes !== null;
      return body.#bytes;
    };
  }

  constructor(content: unknown, headers?: object) {
    this.headers = new Headers(headers);
    if (content === undefined || content === null) return;
    if (typeof content === "object" && Symbol.asyncIterator in content) throw unsupported("A stream as a body");
    const binary = bytesOf(content);
    this.#bytes = binary ? new Uint8Array(binary) : host.encode(`${content}`);
    const type = content instanceof URLSearchParams ? "application/x-www-form-urlencoded" : "text/plain";
    if (!binary && !this.headers.has("content-type")) this.headers.set("content-type", `${type};charset=UTF-8`);
  }

  get bodyUsed(): boolean {
    return this.#used;
  }

  /** Stands for a ReadableStream of one chunk. */
  get body(): object | null {
    if (this.#bytes === null) return null;
    const read = async () => (this.#used ? { done: true, value: undefined } : { done: false, value: await this.bytes() });
    const cancel = async () => void (this.#used = true);
    return {
      ...lacking("body.", "pipeThrough pipeTo tee"),
      cancel,
      getReader: () => ({ read, cancel, releaseLock() {} }),
      [Symbol.asyncIterator]: () => ({ next: read }),
    };
  }

  async bytes(): Promise<Uint8Array<ArrayBuffer>> {
    return contentOf(this, true) ?? new Uint8Array(0);
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await this.bytes()).buffer;
  }

  async text(): Promise<string> {
    return new TextDecoder().decode(await this.bytes());
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text());
  }
}
define(Body.prototype, lacking("A body's ", "blob formData"));

interface RequestOptions {
  method?: string;
  headers?: object;
  body?: unknown;
  redirect?: string;
  signal?: AbortSignal | null;
}

export class Request extends Body {
  readonly url: string;
  readonly method: string;
  readonly redirect: string;
  readonly signal: AbortSignal;

  constructor(input: unknown, options: RequestOptions = {}) {
    const model = input instanceof Request ? input : undefined;
    super(options.body ?? (model && contentOf(model)), options.headers ?? model?.headers);
    const url = URL.parse(model?.url ?? input);
    if (!url) throw new TypeError(`Failed to parse URL from ${input}`);
    if (url.username || url.password) throw new TypeError(`Request cannot be constructed from a URL that includes credentials: ${input}`);
    const method = `${options.method ?? model?.method ?? "GET"}`;
    if (!token.test(method) || /^(connect|trace|track)$/i.test(method)) throw new TypeError(`'${method}' HTTP method is unsupported.`);
    this.url = url.href;
    this.method = /^(delete|get|head|options|post|put)$/i.test(method) ? method.toUpperCase() : method;
    this.redirect = options.redirect ?? model?.redirect ?? "follow";
    this.signal = options.signal ?? model?.signal ?? new AbortSignal();
    if (!["follow", "manual", "error"].includes(this.redirect)) throw new TypeError(`${this.redirect} is not one of follow, manual and error.`);
    if (contentOf(this) && /^(GET|HEAD)$/.test(this.method)) throw new TypeError("Request with GET/HEAD method cannot have body.");
    for (const option of ["integrity", "dispatcher"]) if ((options as Bag)[option]) throw unsupported(`The option ${option} of fetch`);
  }

  clone(): Request {
    return new Request(this);
  }
}

interface ResponseOptions {
  status?: number;
  statusText?: string;
  headers?: object;
}

export class Response extends Body {
  readonly status: number;
  readonly statusText: string;
  readonly ok: boolean;
  readonly url: string = "";
  readonly redirected: boolean = false;
  readonly type: string = "default";

  constructor(content?: unknown, { status = 200, statusText = "", headers }: ResponseOptions = {}) {
    super(content, headers);
    if (!(status >= 200 && status <= 999)) throw new RangeError('init["status"] must be in the range of 200 to 599, inclusive.');
    [this.status, this.statusText, this.ok] = [status, statusText, status < 300];
  }

  static json(value: unknown, options: ResponseOptions = {}): Response {
    const headers = new Headers(options.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(JSON.stringify(value), { ...options, headers });
  }

  clone(): Response {
    return Object.assign(new Response(contentOf(this), this), { url: this.url, redirected: this.redirected, type: this.type });
  }
}

interface Answer {
  status: number;
  statusText: string;
  url: string;
  redirected: boolean;
  headers: Record<string, string[]> | null;
}

function failure(cause: unknown): TypeError {
  // The cause is in the message too, since a script that prints only that would hide how to allow a host.
  return new TypeError(`fetch failed: ${cause instanceof Error ? cause.message : String(cause)}`, { cause });
}

export async function fetch(input: unknown, options?: RequestOptions): Promise<Response> {
  const request = new Request(input, options ?? {});
  const { url, method, redirect, signal, headers } = request;
  signal.throwIfAborted();
  if (!/^https?:/.test(url)) throw failure(new Error("only http: and https: are supported"));
  for (const [name, value] of [["accept", "*/*"], ["user-agent", "berth"]]) if (!headers.has(name)) headers.set(name, value);
  const head = JSON.stringify({ url, method, redirect, headers: [...headers.entries()] });
  const task = startTask<Answer>((id) => host.fetch(id, head, contentOf(request) ?? new Uint8Array(0)));
  const { value, body } = await new Promise<Awaited<typeof task.done>>((resolve, reject) => {
    const abort = () => [task.cancel(), reject(signal.reason)];
    signal.addEventListener("abort", abort);
    void task.done.then(resolve, (cause) => reject(failure(cause))).finally(() => signal.removeEventListener("abort", abort));
  });
  const received = Object.entries(value.headers ?? {}).flatMap(([name, values]) => values.map((each) => [name, each.replace(/[\u0100-\uffff]+/g, asBytes)]));
  const bodiless = method === "HEAD" || [204, 205, 304].includes(value.status);
  const response = new Response(bodiless ? null : body, { ...value, headers: received });
  return Object.assign(response, { url: value.url, redirected: value.redirected, type: "basic" });
}

/** A header's value is bytes, one to a character. */
const asBytes = (text: string) => Array.from(host.encode(text), (byte) => String.fromCharCode(byte)).join("");
