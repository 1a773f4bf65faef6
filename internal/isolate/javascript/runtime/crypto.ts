// Random values and digests, in the web's form and in Node's.
import { adopt, type Buffer } from "./buffer.ts";
import { bytesOf, codec, findCodec, joinBytes } from "./encodings.ts";
import { type Callback, checkFunction, checkInteger, checkString, coded, lacking, outOfRange, wrongType } from "./errors.ts";
import { host } from "./host.ts";
import { later } from "./loop.ts";

const algorithms = ["md5", "sha1", "sha224", "sha256", "sha384", "sha512", "sha3-256", "sha3-384", "sha3-512"];

function checkData(value: unknown, name: string, encoding?: unknown): Uint8Array {
  const bytes = typeof value === "string" ? codec(encoding).encode(value) : bytesOf(value);
  if (!bytes) throw wrongType(name, "of type string or an instance of Buffer, TypedArray, or DataView", value);
  return bytes;
}

function checkBinary(value: unknown, name: string): Uint8Array {
  const bytes = bytesOf(value);
  if (!bytes) throw wrongType(name, "an instance of ArrayBuffer, Buffer, TypedArray, or DataView", value);
  return bytes;
}

/** It holds its input until the digest is asked for, so that the host keeps no state. */
class Hash {
  #algorithm: string;
  #key?: Uint8Array;
  #parts?: Uint8Array[] = [];

  constructor(algorithm: string, key?: Uint8Array) {
    this.#algorithm = checkString(algorithm, "algorithm").toLowerCase().replace(/^sha-/, "sha");
    this.#key = key;
    if (!algorithms.includes(this.#algorithm)) throw new Error(`Digest method not supported: ${algorithm} is not one of ${algorithms.join(", ")}`);
  }

  #input(): Uint8Array[] {
    if (!this.#parts) throw coded(Error, "ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
    return this.#parts;
  }

  update(data: unknown, encoding?: string): this {
    const bytes = checkData(data, "data", encoding);
    this.#input().push(typeof data === "string" ? bytes : new Uint8Array(bytes));
    return this;
  }

  copy(): Hash {
    return new Hash(this.#algorithm, this.#key).update(joinBytes(this.#input()));
  }

  digest(encoding?: string): Buffer | string {
    const parts = this.#input();
    this.#parts = undefined;
    const sum = host.digest(this.#algorithm, parts.length === 1 ? parts[0] : joinBytes(parts), this.#key);
    return findCodec(encoding)?.decode(sum) ?? adopt(sum);
  }
}

function randomBytes(size: number): Buffer {
  const bytes = new Uint8Array(checkInteger(size, "size", 0, 2 ** 31 - 1));
  host.random(bytes);
  return adopt(bytes);
}

function randomFillSync<T>(target: T, offset = 0, size?: number): T {
  const bytes = checkBinary(target, "buf");
  const unit = (target as Uint8Array).BYTES_PER_ELEMENT ?? 1;
  const rest = bytes.subarray(checkInteger(offset * unit, "offset", 0, bytes.length));
  host.random(size === undefined ? rest : rest.subarray(0, checkInteger(size * unit, "size", 0, rest.length)));
  return target;
}

function randomInt(least: number, end?: number): number {
  if (end === undefined) [least, end] = [0, least];
  const range = checkInteger(end, "max", Number.MIN_SAFE_INTEGER) - checkInteger(least, "min", Number.MIN_SAFE_INTEGER);
  if (range <= 0 || range >= 2 ** 48) throw outOfRange("max", `greater than the value of "min" (${least}), by less than 2 ** 48`, end);
  for (;;) {
    const drawn = randomBytes(6).reduce((sum, byte) => sum * 256 + byte, 0);
    if (drawn < 2 ** 48 - (2 ** 48 % range)) return least + (drawn % range); // The rest would favour small numbers.
  }
}

function randomUUID(): string {
  const bytes = randomBytes(16);
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

function getRandomValues<T>(array: T): T {
  if (!ArrayBuffer.isView(array) || !/Int|Uint/.test((array as unknown as Uint8Array)[Symbol.toStringTag])) {
    throw new DOMException("The data argument must be an integer-type TypedArray", "TypeMismatchError");
  }
  if (array.byteLength > 65536) throw new DOMException("The requested length exceeds 65,536 bytes", "QuotaExceededError");
  return randomFillSync(array);
}

const subtle = {
  ...lacking("crypto.subtle.", "decrypt deriveBits deriveKey encrypt exportKey generateKey importKey sign unwrapKey verify wrapKey"),
  async digest(algorithm: string | { name: string }, data: unknown): Promise<ArrayBuffer> {
    const bits = /^sha-(1|256|384|512)$/i.exec(typeof algorithm === "string" ? algorithm : algorithm?.name);
    if (!bits) throw new DOMException("Unrecognized algorithm name", "NotSupportedError");
    return host.digest(`sha${bits[1]}`, checkBinary(data, "data")).buffer;
  },
};

/** Lets a function take a last argument that is called with its result. */
function mayCallBack(work: (...args: never[]) => unknown): Callback {
  return (...args) => {
    const callback = typeof args.at(-1) === "function" ? checkFunction(args.pop(), "callback") : undefined;
    const result = work(...(args as never[]));
    return callback ? later(() => callback(null, result)) : result;
  };
}

export const webcrypto = { getRandomValues, randomUUID, subtle };

export const nodeCrypto = {
  ...lacking("crypto.", `createCipheriv createDecipheriv createDiffieHellman createECDH createPrivateKey createPublicKey createSecretKey createSign
    createVerify generateKey generateKeyPair generateKeyPairSync generateKeySync hkdf hkdfSync KeyObject pbkdf2 pbkdf2Sync privateDecrypt
    privateEncrypt publicDecrypt publicEncrypt scrypt scryptSync sign verify X509Certificate`),
  ...webcrypto,
  webcrypto,
  createHash: (algorithm: string) => new Hash(algorithm),
  createHmac: (algorithm: string, key: unknown) => new Hash(algorithm, new Uint8Array(checkData(key, "key"))),
  hash: (algorithm: string, data: unknown, encoding = "hex") => new Hash(algorithm).update(data).digest(encoding),
  getHashes: () => [...algorithms],
  randomBytes: mayCallBack(randomBytes),
  randomInt: mayCallBack(randomInt),
  randomFill: mayCallBack(randomFillSync),
  randomFillSync,
  timingSafeEqual(first: unknown, second: unknown): boolean {
    const [a, b] = [checkBinary(first, "buf1"), checkBinary(second, "buf2")];
    if (a.length !== b.length) throw coded(RangeError, "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH", "Input buffers must have the same byte length");
    return a.reduce((differences, byte, n) => differences | (byte ^ b[n]), 0) === 0;
  },
};
