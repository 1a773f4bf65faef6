import { createHash, createHmac, randomBytes, randomInt, randomUUID, timingSafeEqual } from "node:crypto";
import { seeded, show } from "./show.mjs";

const random = seeded(11);
const encodings = ["utf8", "utf16le", "latin1", "ascii", "hex", "base64", "base64url"];
const interesting = [0, 0x41, 0x7f, 0x80, 0x9f, 0xa0, 0xbf, 0xc2, 0xd8, 0xdc, 0xe0, 0xed, 0xf0, 0xf4, 0xff];
for (let n = 0; n < 200; n++) {
  const bytes = Buffer.from(Array.from({ length: random(8) }, () => interesting[random(interesting.length)]));
  const decoder = new TextDecoder();
  const streamed = [...bytes].map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true })).join("") + decoder.decode();
  console.log(JSON.stringify([streamed, ...encodings.map((e) => [bytes.toString(e), Buffer.from(bytes.toString(e), e).toString("hex")])]));
}

const abc = () => Buffer.from("abcabc");
await show(
  () => [Buffer.from([1, 256, -1]), Buffer.from(new Uint16Array([258])), Buffer.from(abc().toJSON()), Buffer.from(new String("a")), Buffer.alloc(60), Buffer.alloc(0)],
  () => ["YQ", "YQ==", "Y Q\n", "-_8", "Y", "YWJj*ZA"].map((text) => Buffer.from(text, "base64")),
  () => ["abc", "0g11", "A0ff"].map((text) => Buffer.from(text, "hex")),
  () => [Buffer.alloc(5, "ab"), Buffer.alloc(3, 257), Buffer.alloc(3, "YQ==", "base64"), abc().fill("x", 1, 3), abc().fill("")],
  () => [Buffer.concat([abc(), Uint8Array.of(1)]), Buffer.concat([abc()], 2), Buffer.concat([abc()], 8), Buffer.concat([])],
  () => [Buffer.byteLength("é"), Buffer.byteLength("YQ==", "base64"), Buffer.byteLength(new ArrayBuffer(3)), Buffer.isEncoding("UTF8"), Buffer.isBuffer(new Uint8Array())],
  (b = abc()) => [(b.slice(1, -1)[0] = 0), b, b.subarray(4), b.map((x) => x + 1), b.filter((x) => x > 98), b instanceof Uint8Array, b.constructor.name],
  (memory = new ArrayBuffer(4)) => [Buffer.from(memory, 1, 2).fill(7), memory],
  () => [abc().toString("utf8", 1, 3), abc().toString(undefined, -5, 99), `${abc()}`, JSON.stringify(abc())],
  () => [abc().indexOf("ca"), abc().indexOf("b", 2), abc().indexOf(99, -2), abc().lastIndexOf("ab"), abc().lastIndexOf("ab", 2), abc().indexOf(""), abc().includes("x")],
  () => [abc().equals(abc()), Buffer.compare(abc(), Buffer.from("b")), abc().compare(abc(), 0, 3, 3)],
  (b = Buffer.alloc(4)) => [abc().copy(b, 1, 2), b, b.write("éé", 1), b, b.write("ff", "hex"), b],
  (b = Buffer.alloc(8)) => [b.writeUInt32BE(0x01020304), b.writeInt16LE(-2, 4), b.writeUint8(9, 7), b, b.readInt32LE(2), b.readUIntBE(1, 3), b.readIntLE(3, 3), b.readBigInt64BE()],
  (b = Buffer.alloc(8)) => [b.writeDoubleLE(1.5), b.readFloatLE(4), b.writeIntBE(-70000, 1, 5), Buffer.from(b).swap16(), b.swap64()],
  () => Buffer.from(5),
  () => Buffer.from(),
  () => Buffer.from("a", "nonsense"),
  () => Buffer.from(new ArrayBuffer(1), 2),
  () => Buffer.alloc(-1),
  () => Buffer.alloc("1"),
  () => Buffer.concat(["a"]),
  () => abc().readUInt32LE(3),
  () => abc().readDoubleLE(),
  () => abc().writeUInt8(256),
  () => abc().swap32(),
  () => abc().equals("a"),
  () => [new TextEncoder().encode("é\ud800"), new TextEncoder().encodeInto("a😀é", new Uint8Array(6)), btoa("é"), atob("6Q")],
  () => [new TextDecoder().decode(Buffer.from("\ufeffa")), new TextDecoder("utf-16le").decode(Uint8Array.of(97, 0, 98)), new TextDecoder("latin1").encoding],
  () => new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(255)),
  () => new TextDecoder("nonsense"),
  () => new TextDecoder().decode("a"),
  () => ["md5", "sha1", "SHA224", "sha256", "sha384", "sha512", "sha3-256"].map((name) => createHash(name).update("é").update(abc()).digest("base64")),
  () => [createHash("md5").digest(), createHmac("sha256", "key").update("61", "hex").digest("hex"), createHmac("sha1", "").digest("hex")],
  (hash = createHash("md5")) => [hash.digest(), hash.digest()],
  () => createHash("nonsense"),
  () => createHash("md5").update(5),
  () => crypto.subtle.digest("SHA-1", abc()),
  () => crypto.subtle.digest("MD5", abc()),
  () => [randomBytes(5).length, randomInt(3, 4), /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/.test(randomUUID())],
  () => crypto.getRandomValues(new Uint32Array(8)).some(Boolean),
  () => crypto.getRandomValues(new Float32Array(1)),
  () => crypto.getRandomValues(new Uint8Array(65537)),
  () => randomInt(1, 1),
  () => timingSafeEqual(abc(), Buffer.alloc(1)),
);
