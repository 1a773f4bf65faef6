import { format, inspect } from "node:util";
import { seeded } from "./show.mjs";

class Point {
  x = 1;
  get hidden() {
    return 2;
  }
}
class Derived extends Point {}
class ParseError extends Error {}
const cycle = { name: "c", list: [] };
cycle.list.push(cycle);
const bare = (error) => Object.assign(error, { stack: String(error) });
const holes = Object.assign(new Array(9), { 2: "a", 3: "b", extra: true });
const rejected = Promise.reject(1);
rejected.catch(() => {});

for (const value of [
  undefined, null, -0, 1e21, 5n, Symbol("s"), "text", ["it's", `"it's"`, "'\"`", "\n\t\0\x7f\\é\ud800"], {}, [], [[]], holes,
  { a: { b: { c: { d: 1 } } }, e: [[[[1]]]] }, { "a-b": 1, 2: 2, [Symbol("k")]: 3, $: 4 }, new Point(), new Derived(), Point, Derived, [class {}],
  function named() {}, [() => {}], async function later() {}, Object.assign(function withKeys() {}, { a: 1 }), Object.create(null),
  Object.assign(Object.create(null), { a: 1 }), new Map([[{ a: 1 }, [2]], ["b", new Map()]]), new Set([1, "a"]), new Set(), new WeakMap(), cycle,
  new Date(0), new Date(NaN), /a\/b/gi, [new Number(1), new String("ab"), new Boolean(false)], Uint8Array.of(1, 2), new Float64Array(0), new ArrayBuffer(3),
  Promise.resolve({ a: 1 }), new Promise(() => {}), rejected, { get a() { return 1; }, set b(_) {}, get c() { return 1; }, set c(_) {} },
  bare(new TypeError("t")), { in: bare(Object.assign(new Error("e", { cause: 5 }), { code: "X" })) }, bare(new ParseError("p")), { [Symbol.toStringTag]: "T" },
  { [inspect.custom]: () => "mine" }, [{ [inspect.custom]: () => ({ other: 1 }) }], Array.from({ length: 130 }, (_, n) => n * n), Array(30).fill("word"),
  Array(8).fill("日本語"), Array.from({ length: 8 }, (_, n) => ({ n })), { text: "a long line of text\n".repeat(6) }, ["x".repeat(90)], Buffer.from("ab"), Math,
]) console.log(value);

const random = seeded(3);
const word = () => "abcdefghijklmnopqrstuvwxyz".slice(0, 1 + random(random(3) ? 5 : 26));
const leaves = [word, () => random(10 ** random(7)), () => null];
function any(depth) {
  const leaf = leaves[random(3)];
  const many = (make) => Array.from({ length: random(depth > 1 ? 5 : 14) }, make);
  const child = () => (depth > 0 && random(3) === 0 ? any(depth - 1) : leaf());
  return [() => many(child), () => many(child), () => Object.fromEntries(many(() => [word(), child()])), () => new Set(many(child))][random(4)]();
}
for (let n = 0; n < 150; n++) console.log(any(random(4)));
for (const options of [{ depth: null }, { depth: 0 }, { compact: false }, { breakLength: 20 }, { sorted: true }, { maxArrayLength: 1 }]) {
  console.log(inspect({ z: [1, 2], a: { b: { c: { d: { e: 1 } } } } }, options));
}

console.log("%s %d %i %f %j %O %c| %% %x", "a", "0x10", 5.9, "1.5x", { a: 1 }, [1], "color", "left", { over: 1 });
console.log(format("%s %s %s %s", 5n, { a: { b: 1 } }, { toString: () => "own" }, null), format("%d %s", {}), format("100%%"), format("%j", cycle), format());
console.group("group");
console.info("a\nb", { c: 1 });
console.groupEnd();
console.count();
console.count();
console.dir({ a: { b: 1 } }, { depth: 0 });
console.table([{ a: 1, b: "x" }, { a: [1, 2], c: { d: 1 } }, 5]);
console.table({ r: { a: 1, b: 2 } }, ["b"]);
console.table(new Map([["k", 1]]));
console.error("to %s", "stderr");
console.assert(false, "no %d", 1);
console.assert(true);
process.stdout.write(Buffer.from("bytes\n"));
