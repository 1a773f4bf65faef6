import fs from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { show } from "./show.mjs";

const files = {
  "m/package.json": '{"type": "module", "name": "own", "exports": "./b.js", "imports": {"#x/*": "./*.js"}}',
  "m/a.js": 'import { b } from "./b.js"; export const a = () => "a"; export default b(); export const at = import.meta.url;',
  "m/b.js": '#!/usr/bin/env node\nimport { a } from "./a.js"; export function b() { return "b" + typeof a; }',
  "m/own.js": 'export { b } from "own"; export { a } from "#x/a";',
  "c/a.js": 'exports.early = 1; exports.b = require("./b").sees; exports.data = require("./data"); exports.dir = __dirname; exports.self = this === exports;',
  "c/b.js": 'exports.sees = Object.keys(require("./a.js"));',
  "c/data.json": '{"k": [1]}',
  "c/throws.cjs": 'throw Object.assign(new RangeError("x"), { code: "MINE" });',
  "node_modules/old/package.json": '{"main": "lib/main"}',
  "node_modules/old/lib/main.js": 'module.exports = () => require("path").basename(__filename);',
  "node_modules/@s/new/package.json": '{"exports": {".": {"types": "./t", "require": "./r.cjs", "import": "./i.mjs"}, "./f/*": "./*.mjs", "./f/no": null}}',
  "node_modules/@s/new/i.mjs": 'export default "imported";',
  "node_modules/@s/new/r.cjs": 'module.exports = "required";',
};
for (const [name, text] of Object.entries(files)) {
  fs.mkdirSync(dirname(name), { recursive: true });
  fs.writeFileSync(name, text);
}
fs.symlinkSync("m/a.js", "linked.mjs");
const require = createRequire(import.meta.url);
const load = async (name, options) => ({ ...(await import(name, options)) });

await show(
  () => load("./m/a.js"),
  async () => (await import("./linked.mjs")) === (await import("./m/a.js")),
  () => load("./m/own.js"),
  async () => (await load("./c/a.js")).default,
  async () => (await load("./c/a.js")).early,
  async () => (await load("./c/data.json", { with: { type: "json" } })).default,
  async () => [(await load("old")).default(), (await load("@s/new")).default, require("@s/new"), (await load("@s/new/f/i")).default],
  async () => [(await import("fs")).default === fs, require("node:fs") === fs, require.resolve("old"), import.meta.resolve("./z.js"), import.meta.dirname],
  () => load("@s/new/r.cjs"),
  () => load("@s/new/f/no"),
  () => load("./missing.js"),
  () => load("missing"),
  () => load("./c/throws.cjs"),
  () => require("./missing"),
);
