// Node's Buffer.
import { bytesOf, codec, findCodec, joinBytes, utf8 } from "./encodings.ts";
import { type Bag, checkInteger, coded, define, outOfRange, wrongType, wrongValue } from "./errors.ts";
import { custom, hexadecimal } from "./inspect.ts";

export const kMaxLength = 2 ** 31 - 1;

export interface Buffer extends Uint8Array<ArrayBuffer> {
  toString(encoding?: unknown, start?: number, end?: number): string;
}

/** It is a function, since old code calls it without new. */
export function Buffer(value: unknown, offsetOrEncoding?: unknown, length?: number): Buffer {
  return typeof value === "number" ? alloc(value) : from(value, offsetOrEncoding, length);
}
Object.setPrototypeOf(Buffer, Uint8Array);
Object.setPrototypeOf(Buffer.prototype, Uint8Array.prototype);

/** Makes a Buffer of bytes that nothing else holds. */
export const adopt = (bytes: Uint8Array): Buffer => Object.setPrototypeOf(bytes, Buffer.prototype);

function checkBytes(value: unknown, name: string): Uint8Array {
  if (!(value instanceof Uint8Array)) throw wrongType(name, "an instance of Buffer or Uint8Array", value);
  return value;
}

function from(value: unknown, offsetOrEncoding?: unknown, length?: number): Buffer {
  if (typeof value === "string") return adopt(codec(typeof offsetOrEncoding === "string" && offsetOrEncoding).encode(value));
  if (value instanceof ArrayBuffer || value instanceof SharedArrayBuffer) {
    const offset = Number(offsetOrEncoding) || 0;
    if (offset + (length ?? 0) > value.byteLength) {
      throw coded(RangeError, "ERR_BUFFER_OUT_OF_BOUNDS", `"${offset > value.byteLength ? "offset" : "length"}" is outside of buffer bounds`);
    }
    return adopt(new Uint8Array(value, offset, length));
  }
  if (typeof value === "object" && value !== null) {
    const { type, data, length: count } = value as Bag;
    const primitive: unknown = value.valueOf?.();
    if (primitive !== value && (typeof primitive === "string" || typeof primitive === "object")) return from(primitive, offsetOrEncoding, length);
    if (count !== undefined) return adopt(typeof count === "number" ? new Uint8Array(value as number[]) : new Uint8Array(0));
    if (type === "Buffer" && Array.isArray(data)) return adopt(new Uint8Array(data));
  }
  const error = wrongType("first", "of type string or an instance of Buffer, ArrayBuffer, or Array or an Array-like Object", value);
  throw Object.assign(error, { message: error.message.replace('"first"', "first") });
}

function alloc(size: unknown, filling?: unknown, encoding?: string): Buffer {
  if (typeof size !== "number") throw wrongType("size", "of type number", size);
  if (!(size >= 0 && size <= kMaxLength)) throw outOfRange("size", `>= 0 && <= ${kMaxLength}`, size);
  const buffer = adopt(new Uint8Array(size));
  return filling === undefined || size === 0 ? buffer : fill.call(buffer, filling, 0, buffer.length, encoding);
}

function compare(a: Uint8Array, b: Uint8Array): number {
  const shared = Math.min(a.length, b.length);
  let at = 0;
  while (at < shared && a[at] === b[at]) at++;
  return Math.sign(at < shared ? a[at] - b[at] : a.length - b.length);
}

function fill(this: Buffer, value: unknown, offset: unknown = 0, end: unknown = this.length, encoding?: unknown): Buffer {
  if (typeof offset === "string") [encoding, offset] = [offset, 0];
  if (typeof end === "string") [encoding, end] = [end, this.length];
  const region = this.subarray(checkInteger(offset, "offset", 0), checkInteger(end, "end", 0, this.length));
  const pattern = typeof value === "string" && value !== "" ? codec(encoding).encode(value) : (bytesOf(value) ?? Uint8Array.of(Number(value)));
  if (pattern.length === 0) throw wrongValue("value", value);
  region.set(pattern.subarray(0, region.length));
  for (let filled = pattern.length; filled < region.length; filled *= 2) region.copyWithin(filled, 0, filled);
  return this;
}

function search(buffer: Buffer, value: unknown, offset: unknown, encoding: unknown, step: 1 | -1): number {
  if (typeof offset === "string") [encoding, offset] = [offset, undefined];
  const wanted = typeof value === "number" ? Uint8Array.of(value) : typeof value === "string" ? codec(encoding).encode(value) : value;
  if (!(wanted instanceof Uint8Array)) throw wrongType("value", "one of type number or string or an instance of Buffer or Uint8Array", value);
  let at = Number.isNaN(Number(offset)) ? (step > 0 ? 0 : buffer.length) : Math.trunc(Number(offset));
  if (at < 0) at += buffer.length;
  if (wanted.length === 0) return Math.max(0, Math.min(at, buffer.length));
  const find = step > 0 ? Uint8Array.prototype.indexOf : Uint8Array.prototype.lastIndexOf;
  for (at = step > 0 ? Math.max(at, 0) : at; at >= 0 && (at = find.call(buffer, wanted[0], at)) >= 0; at += step) {
    if (wanted.every((byte, n) => buffer[at + n] === byte)) return at;
  }
  return -1;
}

function swap(buffer: Buffer, size: number): Buffer {
  if (buffer.length % size) throw coded(RangeError, "ERR_INVALID_BUFFER_SIZE", `Buffer size must be a multiple of ${size * 8}-bits`);
  for (let at = 0; at < buffer.length; at += size) buffer.subarray(at, at + size).reverse();
  return buffer;
}

const methods: Bag & ThisType<Buffer> = {
  fill,
  toString(encoding?: unknown, start = 0, end = Infinity) {
    return codec(encoding).decode(start > 0 || end < this.length ? this.subarray(Math.max(0, start), Math.max(0, end)) : this);
  },
  toLocaleString(encoding?: unknown) {
    return this.toString(encoding);
  },
  toJSON() {
    return { type: "Buffer", data: Array.from(this) };
  },
  [custom]() {
    return `<Buffer ${hexadecimal(this, 50)}>`;
  },
  slice(start?: number, end?: number) {
    return this.subarray(start, end);
  },
  equals(other: unknown) {
    return checkBytes(other, "otherBuffer").length === this.length && compare(this, other as Uint8Array) === 0;
  },
  compare(target: unknown, targetStart?: number, targetEnd?: number, start?: number, end?: number) {
    return compare(this.subarray(start, end), checkBytes(target, "target").subarray(targetStart, targetEnd));
  },
  copy(target: unknown, targetStart = 0, start = 0, end = Infinity) {
    const room = checkBytes(target, "target").subarray(checkInteger(targetStart, "targetStart", 0));
    const bytes = this.subarray(checkInteger(start, "sourceStart", 0, this.length), Math.min(Math.max(end, 0), start + room.length));
    room.set(bytes);
    return bytes.length;
  },
  write(text: unknown, offset: unknown = 0, length?: unknown, encoding?: unknown) {
    if (typeof text !== "string") throw wrongType("string", "of type string", text);
    if (typeof offset === "string") [encoding, offset] = [offset, 0];
    if (typeof length === "string") [encoding, length] = [length, undefined];
    const room = this.subarray(checkInteger(offset, "offset", 0, this.length)).subarray(0, checkInteger(length ?? this.length, "length", 0, this.length));
    const bytes = codec(encoding).encode(text);
    let count = Math.min(bytes.length, room.length);
    if (codec(encoding) === codec("utf16le")) count &= ~1;
    while (codec(encoding) === utf8 && bytes[count] >> 6 === 2) count--;
    room.set(bytes.subarray(0, count));
    return count;
  },
  indexOf(value: unknown, offset?: unknown, encoding?: unknown) {
    return search(this, value, offset, encoding, 1);
  },
  lastIndexOf(value: unknown, offset?: unknown, encoding?: unknown) {
    return search(this, value, offset, encoding, -1);
  },
  includes(value: unknown, offset?: unknown, encoding?: unknown) {
    return search(this, value, offset, encoding, 1) >= 0;
  },
};
for (const size of [2, 4, 8]) {
  methods[`swap${size * 8}`] = function (this: Buffer) {
    return swap(this, size);
  };
}

function field(buffer: Buffer, offset: unknown, size: number): DataView {
  if (buffer.length < size && Number.isInteger(offset)) throw coded(RangeError, "ERR_BUFFER_OUT_OF_BOUNDS", "Attempt to access memory outside buffer bounds");
  const at = checkInteger(offset, "offset", -Infinity, Infinity);
  if (at < 0 || at > buffer.length - size) throw outOfRange("offset", `>= 0 and <= ${buffer.length - size}`, at);
  return new DataView(buffer.buffer, buffer.byteOffset + at, size);
}

function checkFits(value: number | bigint, bits: number, signed: boolean): void {
  const end = 1n << BigInt(signed ? bits - 1 : bits);
  if (value < (signed ? -end : 0) || value > end - 1n) throw outOfRange("value", `>= ${signed ? -end : 0} and <= ${end - 1n}`, value);
}

function addNumber(name: string, read: unknown, write: unknown): void {
  for (const spelling of [name, name.replace("UInt", "Uint")]) Object.assign(methods, { [`read${spelling}`]: read, [`write${spelling}`]: write });
}

for (const [order, little] of [["LE", true], ["BE", false]] as const) {
  const kinds = { Float: "Float32", Double: "Float64", BigInt64: "BigInt64", BigUInt64: "BigUint64" } as Record<string, string>;
  for (const bits of [8, 16, 32]) Object.assign(kinds, { [`Int${bits}`]: `Int${bits}`, [`UInt${bits}`]: `Uint${bits}` });
  for (const [name, kind] of Object.entries(kinds)) {
    const bits = Number(/\d+/.exec(kind));
    const [get, set] = ["get", "set"].map((verb) => (DataView.prototype as unknown as Record<string, (...args: unknown[]) => unknown>)[verb + kind]);
    addNumber(
      bits === 8 ? name : name + order,
      function (this: Buffer, offset = 0) {
        return get.call(field(this, offset, bits / 8), 0, little);
      },
      function (this: Buffer, value: number | bigint, offset = 0) {
        if (name.includes("Int")) checkFits(value, bits, !name.includes("U"));
        set.call(field(this, offset, bits / 8), 0, value, little);
        return offset + bits / 8;
      },
    );
  }
  for (const signed of [true, false]) {
    const place = (n: number, size: number) => (little ? n : size - 1 - n);
    addNumber(
      (signed ? "Int" : "UInt") + order,
      function (this: Buffer, offset: number, size: number) {
        const bytes = field(this, offset, checkInteger(size, "byteLength", 1, 6));
        let value = 0;
        for (let n = 0; n < size; n++) value += bytes.getUint8(place(n, size)) * 256 ** n;
        return signed && value >= 256 ** size / 2 ? value - 256 ** size : value;
      },
      function (this: Buffer, value: number, offset: number, size: number) {
        checkFits(value, checkInteger(size, "byteLength", 1, 6) * 8, signed);
        const bytes = field(this, offset, size);
        for (let n = 0; n < size; n++) bytes.setUint8(place(n, size), Math.floor(Math.trunc(value) / 256 ** n));
        return offset + size;
      },
    );
  }
}
define(Buffer.prototype, methods);

/** The methods of typed arrays make their results with this, which skips the checks of Buffer itself. */
function Derived(...args: [ArrayBuffer, number, number]): Buffer {
  return adopt(new Uint8Array(...args));
}

define(Buffer, {
  [Symbol.species]: Derived,
  poolSize: 8192,
  from,
  alloc,
  of: (...bytes: number[]) => from(bytes),
  allocUnsafe: (size: unknown) => alloc(size),
  allocUnsafeSlow: (size: unknown) => alloc(size),
  isBuffer: (value: unknown) => value instanceof Buffer,
  isEncoding: (name: unknown) => typeof name === "string" && findCodec(name) !== undefined,
  compare: (a: unknown, b: unknown) => compare(checkBytes(a, "buf1"), checkBytes(b, "buf2")),
  byteLength(value: unknown, encoding?: unknown) {
    const bytes = typeof value === "string" ? (findCodec(encoding) ?? utf8).encode(value) : bytesOf(value);
    if (!bytes) throw wrongType("string", "of type string or an instance of Buffer or ArrayBuffer", value);
    return bytes.length;
  },
  concat(list: unknown, length?: number) {
    if (!Array.isArray(list)) throw wrongType("list", "an instance of Array", list);
    const parts = list.map((part, n) => checkBytes(part, `list[${n}]`));
    return adopt(joinBytes(parts, length === undefined || parts.length === 0 ? undefined : checkInteger(length, "length", 0, kMaxLength)));
  },
});
