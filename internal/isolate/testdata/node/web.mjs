import { fileURLToPath, pathToFileURL } from "node:url";
import { show } from "./show.mjs";

const urls = ["HTTP://Us:p w@EXAMPLE.com:80/a/../b c/é?q=é '#f g", "https://bücher.example:8443", "http://0x7f.1/", "http://[::ffff:1.2.3.4]/", "file:///a/b",
  "mailto:a@b", "data:text/plain,a b", "ws:host\\a", "git+ssh://git@host/a.git", "blob:https://a.example/1", "http://a/?#", "http://", "a", "http://a:99999", "http://a b"];
for (const text of urls) await show(() => new URL(text));
for (const text of ["", "..", "?a", "#b", "//c", "/d/./e", "f:g"]) console.log(new URL(text, "https://h/i/j?k#l").href);

await show(
  (u = new URL("http://a/b")) => [Object.assign(u, { protocol: "https", hostname: "x", port: 443, pathname: "c d", search: "e=1", hash: "f", username: "@" }).href, u.searchParams],
  (u = new URL("http://a/?x=1")) => [u.searchParams.append("y", "a b&é~"), u.href, (u.search = "z=2"), u.searchParams.get("z"), u.searchParams.delete("z"), JSON.stringify(u)],
  (u = new URL("http://a/")) => [(u.port = "x"), u.href, (u.href = "nonsense")],
  () => [URL.canParse("a"), URL.canParse("a", "http://b")],
  (p = new URLSearchParams("?b=2&a=1&&b=%zz+%C3%A9%ff&c")) => [[...p], p.size, p.getAll("b"), p.has("a", "2"), p.set("b", 3), p.sort(), `${p}`, [...p.keys()]],
  () => [new URLSearchParams({ a: 1 }), new URLSearchParams([["a", "b"]]), new URLSearchParams()],
  () => new URLSearchParams([["a"]]),
  () => [pathToFileURL("/a b/#?%é/").href, fileURLToPath("file:///a%20b")],
  () => fileURLToPath("http://a"),
  () => fileURLToPath("file:///a%2Fb"),
  (h = new Headers({ B: " 1 ", a: "2" })) => [h.append("b", "3"), h.append("set-cookie", "x"), h.append("set-cookie", "y"), [...h], h.get("B"), h.get("c")],
  () => new Headers({ "a b": "1" }),
  () => new Headers({ a: "1\n2" }),
  async (r = Response.json({ a: 1 }, { status: 404 })) => [r.ok, r.status, r.headers.get("content-type"), await r.clone().text(), await r.json(), r.bodyUsed],
  async (r = new Response("a")) => [await r.text(), await r.text()],
  (r = new Request("http://a", { method: "post", body: new URLSearchParams("a=1") })) => [r.method, r.url, [...r.headers]],
  () => new Request("http://a", { body: "x" }),
  () => new Request("/relative"),
  (c = new AbortController(), seen = []) => [c.signal.addEventListener("abort", (e) => seen.push(e.type)), c.abort(), c.abort(), seen, c.signal.reason.name],
  (a = { d: new Date(0), m: new Map([[1, new Set([2])]]), b: Uint8Array.of(1), r: /a/g }) => structuredClone(Object.assign(a, { a })),
  () => structuredClone(() => {}),
  () => ["b", "A", "a", "é", "_x", "10", "9", "B", "a b", "a-b", "ab", "a.b", "f"].sort((a, b) => a.localeCompare(b)).join(),
  () => ["a10".localeCompare("a9", undefined, { numeric: true }), "É".localeCompare("e", "en", { sensitivity: "base" })],
  () => [1234567.8915, -0.0004, 1e21, 1.005, 5e-7, NaN].map((n) => n.toLocaleString()),
  () => [(1.005).toLocaleString("en-US", { maximumFractionDigits: 2 }), (5).toLocaleString("en-US", { minimumFractionDigits: 2 }), 12345n.toLocaleString()],
  () => [new Date(1e12).toLocaleString(), new Date(0).toLocaleDateString(), new Date(45e6).toLocaleTimeString()],
);
