// Node's encodings of text, and the web's TextEncoder and TextDecoder.
import { coded, wrongType } from "./errors.ts";
import { host } from "./host.ts";

export interface Codec {
  encode(text: string): Uint8Array<ArrayBuffer>;
  decode(bytes: Uint8Array): string;
  /** Returns how many of the last bytes could begin something that later ones complete. */
  unfinished?(bytes: Uint8Array): number;
}

function fromUnits(units: Uint8Array | Uint16Array): string {
  let text = "";
  for (let at = 0; at < units.length; at += 8192) text += String.fromCharCode.apply(null, units.subarray(at, at + 8192) as unknown as number[]);
  return text;
}

function toUnits<T extends Uint8Array | Uint16Array>(text: string, units: T): T {
  for (let at = 0; at < text.length; at++) units[at] = text.charCodeAt(at);
  return units;
}

/** Like Node, it takes either alphabet, skips what is in neither, and stops at padding. */
function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  const clean = text.split("=", 1)[0].replaceAll("-", "+").replaceAll("_", "/").replace(/[^A-Za-z0-9+/]+/g, "");
  return Uint8Array.fromBase64(clean.length % 4 === 1 ? clean.slice(0, -1) : clean);
}

function fromHex(text: string): Uint8Array<ArrayBuffer> {
  const end = text.search(/[^0-9a-f]/i);
  return Uint8Array.fromHex(text.slice(0, (end < 0 ? text.length : end) & ~1));
}

export const utf8: Codec = {
  encode: host.encode,
  decode: host.decode,
  unfinished(bytes) {
    for (let back = 1; back <= Math.min(3, bytes.length); back++) {
      const byte = bytes[bytes.length - back];
      if (byte >> 6 !== 2) return byte >= 0xc2 && byte <= 0xf4 && back < Math.clz32(~(byte << 24)) ? back : 0;
    }
    return 0;
  },
};

const utf16: Codec = {
  encode: (text) => new Uint8Array(toUnits(text, new Uint16Array(text.length)).buffer),
  decode: (bytes) => fromUnits(new Uint16Array(new Uint8Array(bytes.subarray(0, bytes.length & ~1)).buffer)),
  unfinished: (bytes) => (bytes.length & 1) + (bytes[(bytes.length & ~1) - 1] >> 2 === 0xd8 >> 2 ? 2 : 0),
};

const latin1: Codec = { encode: (text) => toUnits(text, new Uint8Array(text.length)), decode: fromUnits };
const base64: Codec = { encode: fromBase64, decode: (bytes) => bytes.toBase64(), unfinished: (bytes) => bytes.length % 3 };

const codecs = new Map<string, Codec>(
  Object.entries({
    utf8, "utf-8": utf8, utf16le: utf16, "utf-16le": utf16, ucs2: utf16, "ucs-2": utf16, latin1, binary: latin1, base64,
    base64url: { ...base64, decode: (bytes: Uint8Array) => bytes.toBase64({ alphabet: "base64url", omitPadding: true }) },
    ascii: { ...latin1, decode: (bytes: Uint8Array) => fromUnits(bytes.map((byte) => byte & 0x7f)) },
    hex: { encode: fromHex, decode: (bytes: Uint8Array) => bytes.toHex() },
  }),
);

export const findCodec = (name: unknown) => codecs.get(name as string) ?? codecs.get(String(name).toLowerCase());

export function codec(name: unknown): Codec {
  const found = name ? findCodec(name) : utf8;
  if (!found) throw coded(TypeError, "ERR_UNKNOWN_ENCODING", `Unknown encoding: ${String(name)}`);
  return found;
}

/** Returns the bytes of any binary value, in place. */
export function bytesOf(value: unknown): Uint8Array | undefined {
  if (value instanceof Uint8Array) return value;
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return value instanceof ArrayBuffer || value instanceof SharedArrayBuffer ? new Uint8Array(value) : undefined;
}

export function joinBytes(parts: Uint8Array[], length = parts.reduce((sum, part) => sum + part.length, 0)): Uint8Array<ArrayBuffer> {
  const joined = new Uint8Array(length);
  let at = 0;
  for (const part of parts) {
    joined.set(part.length > length - at ? part.subarray(0, length - at) : part, at);
    at = Math.min(length, at + part.length);
  }
  return joined;
}

/** Cuts a stream of bytes only between characters. */
export class Splitter {
  #rest = new Uint8Array(0);
  constructor(readonly codec: Codec) {}

  take(bytes: Uint8Array, last: boolean): Uint8Array {
    if (this.#rest.length > 0) bytes = joinBytes([this.#rest, bytes]);
    const end = bytes.length - (last ? 0 : (this.codec.unfinished?.(bytes) ?? 0));
    this.#rest = new Uint8Array(bytes.subarray(end));
    return bytes.subarray(0, end);
  }
}

export class TextEncoder {
  get encoding(): string {
    return "utf-8";
  }

  encode(text: unknown = ""): Uint8Array {
    return host.encode(`${text}`);
  }

  encodeInto(text: string, into: Uint8Array): { read: number; written: number } {
    const bytes = host.encode(`${text}`.slice(0, into.length + 1));
    let written = Math.min(bytes.length, into.length);
    while (bytes[written] >> 6 === 2) written--;
    into.set(bytes.subarray(0, written));
    return { read: host.decode(bytes.subarray(0, written)).length, written };
  }
}

const windows1252 = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";

const labels: Record<string, RegExp> = {
  "utf-8": /^(utf-?8|unicode-1-1-utf-8)$/,
  "utf-16le": /^(utf-16(le)?|ucs-2|unicode)$/,
  "windows-1252": /^(windows-1252|cp1252|latin1|l1|iso-?8859-1|(us-)?ascii)$/,
};

export class TextDecoder {
  readonly encoding: string;
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  #splitter: Splitter;
  #started = false;

  constructor(label = "utf-8", options?: { fatal?: boolean; ignoreBOM?: boolean }) {
    const encoding = Object.keys(labels).find((name) => labels[name].test(`${label}`.trim().toLowerCase()));
    if (!encoding) throw coded(RangeError, "ERR_ENCODING_NOT_SUPPORTED", `The "${label}" encoding is not supported`);
    [this.encoding, this.fatal, this.ignoreBOM] = [encoding, Boolean(options?.fatal), Boolean(options?.ignoreBOM)];
    this.#splitter = new Splitter(findCodec(encoding) ?? latin1);
  }

  decode(input: unknown = new Uint8Array(0), options?: { stream?: boolean }): string {
    const given = bytesOf(input);
    if (!given) throw wrongType("input", "an instance of ArrayBuffer or ArrayBufferView", input);
    const { codec } = this.#splitter;
    const bytes = this.#splitter.take(given, !options?.stream);
    let text = codec.decode(bytes);
    if (codec === utf16 && bytes.length & 1) text = text.replace(/[\ud800-\udbff]?$/, "\ud800");
    if (this.fatal && !(codec === utf8 ? host.isUTF8(bytes) : text.isWellFormed())) {
      throw coded(TypeError, "ERR_ENCODING_INVALID_ENCODED_DATA", `The encoded data was not valid for encoding ${this.encoding}`);
    }
    if (codec === latin1) text = text.replace(/[\x80-\x9f]/g, (character) => windows1252[character.charCodeAt(0) - 0x80]);
    const marked = !this.#started && !this.ignoreBOM && text.startsWith("\ufeff");
    this.#started = Boolean(options?.stream) && (this.#started || text !== "");
    return (marked ? text.slice(1) : text).toWellFormed();
  }
}
