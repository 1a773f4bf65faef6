import path from "node:path";
import { seeded, show } from "./show.mjs";

const random = seeded(7);
const pieces = ["/", "/", "/", ".", "..", "a", "b.c", ".d", "e.", "é"];
const any = () => Array.from({ length: random(6) }, () => pieces[random(pieces.length)]).join("");
for (let n = 0; n < 600; n++) {
  const [a, b] = [any(), any()];
  const results = [path.normalize(a), path.join(a, b), path.resolve("/r", a, b), path.relative("/r/" + a, "/r/" + b), path.dirname(a), path.basename(a)];
  // Node's parse disagrees with its own extname on a lone name of dots below the root.
  const parsed = /^\/\.\.\/*$/.test(a) || path.parse(a);
  console.log(JSON.stringify([a, b, ...results, path.extname(a), path.isAbsolute(a), parsed, path.format(path.parse(b))]));
}
await show(
  () => [path.basename("a/b.js", ".js"), path.basename("a/.js", ".js"), path.basename(".js", ".js"), path.join(), path.resolve(), path.resolve("a")],
  () => [path.format({ name: "a", ext: "b" }), path.sep, path.delimiter, path.posix.join("a", "b")],
  () => path.join("a", 1),
  () => path.resolve(null),
  () => path.dirname(),
  () => path.format(1),
);
