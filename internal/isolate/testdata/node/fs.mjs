import fs from "node:fs";
import * as fsp from "node:fs/promises";
import { promisify } from "node:util";
import { show } from "./show.mjs";

fs.mkdirSync("w");
process.chdir("w");
const kind = (s) => [s.isFile(), s.isDirectory(), s.isSymbolicLink(), s.mode.toString(8), s.isDirectory() || s.size];
const withFd = (path, flags, work) => {
  const fd = fs.openSync(path, flags);
  try {
    return work(fd);
  } finally {
    fs.closeSync(fd);
  }
};

await show(
  () => fs.writeFileSync("a", "héllo\n"),
  () => [fs.readFileSync("a"), fs.readFileSync("a", "utf8"), fs.readFileSync("a", { encoding: "hex" }), fs.readFileSync(Buffer.from("a"), "latin1")],
  () => fs.readFileSync(new URL("w/a", import.meta.url), "base64"),
  () => [fs.appendFileSync("a", Uint16Array.of(0x6261)), fs.appendFileSync("a", "6364", "hex"), fs.readFileSync("a", "utf-8")],
  () => [fs.writeFileSync("bad", Uint8Array.of(0xef, 0xbb, 0xbf, 0xff, 0xe2, 0x82, 0x41, 0xf0, 0x9f, 0xed, 0xa0, 0x80)), escape(fs.readFileSync("bad", "utf8"))],
  () => [fs.writeFileSync("lone", "a\ud800b\0"), fs.readFileSync("lone")],
  () => [fs.writeFileSync("empty", ""), fs.readFileSync("empty"), fs.readFileSync("empty", "utf8")],
  () => [fs.writeFileSync("big", "é".repeat(100000)), fs.readFileSync("big", "utf8").length, fs.readFileSync("big").length],
  () => fs.readFileSync("missing"),
  () => fs.readFileSync("a/b", "utf8"),
  () => fs.readFileSync("."),
  () => fs.readFileSync(""),
  () => fs.readFileSync("x".repeat(300)),
  () => fs.readFileSync("a\0"),
  () => fs.readFileSync(),
  () => fs.readFileSync("a", "nonsense"),
  () => fs.readFileSync("a", 5),
  () => fs.readFileSync(999),
  () => fs.writeFileSync("a", 5),
  () => fs.writeFileSync("a", {}),
  () => fs.writeFileSync("no/a", ""),
  () => fs.writeFileSync(".", ""),
  () => fs.writeFileSync("a", "", { flag: "wx" }),
  () => fs.writeFileSync("a", "", { flag: "q" }),
  () => [fs.writeFileSync("x", "", { mode: 0o777 }), kind(fs.statSync("x"))],
  () => [fs.mkdirSync("d/e/f", { recursive: true }), fs.mkdirSync("d/e", { recursive: true }), fs.mkdirSync("d/g", 0o700), kind(fs.statSync("d/g"))],
  () => fs.mkdirSync(process.cwd() + "/d/h/i/", { recursive: true }),
  () => fs.mkdirSync("d"),
  () => fs.mkdirSync("p/q"),
  () => fs.mkdirSync("a", { recursive: true }),
  () => fs.mkdirSync("a/b/c", { recursive: true }),
  () => [fs.symlinkSync("d", "link"), fs.symlinkSync("loop", "loop"), fs.symlinkSync("gone", "dangling"), fs.readlinkSync("link")],
  () => [kind(fs.statSync("link")), kind(fs.lstatSync("link")), kind(fs.statSync("a")), fs.realpathSync("link/e")],
  () => fs.statSync("loop"),
  () => fs.lstatSync("missing"),
  () => fs.statSync("missing", { throwIfNoEntry: false }),
  () => fs.realpathSync("missing"),
  () => fs.readlinkSync("a"),
  () => fs.symlinkSync("d", "link"),
  () => ["a", "missing", "dangling", "link", "", 5, "a\0", "a/"].map(fs.existsSync),
  () => [fs.accessSync("a"), fs.accessSync("x", fs.constants.X_OK), fs.accessSync("d", 7)],
  () => fs.accessSync("a", fs.constants.X_OK),
  () => fs.accessSync("missing"),
  () => [fs.readdirSync("."), fs.readdirSync("d/g"), fs.readdirSync("d", "buffer")],
  () => fs.readdirSync("d", { recursive: true }).sort(),
  () => fs.readdirSync(".", { withFileTypes: true }).map((e) => [e.name, e.parentPath, e.isFile(), e.isDirectory(), e.isSymbolicLink()].join()),
  () => fs.readdirSync("d", { withFileTypes: true, recursive: true }).map((e) => e.parentPath + " " + e.name).sort(),
  () => fs.readdirSync("a"),
  () => fs.readdirSync("missing"),
  () => [fs.chmodSync("a", "640"), fs.copyFileSync("a", "b"), kind(fs.statSync("b")), fs.copyFileSync("x", "b"), kind(fs.statSync("b"))],
  () => [fs.copyFileSync("a", "a"), fs.statSync("a").size],
  () => fs.copyFileSync("a", "b", fs.constants.COPYFILE_EXCL),
  () => fs.copyFileSync("missing", "b"),
  () => fs.copyFileSync("a", "d"),
  () => fs.chmodSync("a", "9"),
  () => fs.chmodSync("missing", 0),
  () => [fs.utimesSync("a", 5, 1000.5), fs.statSync("a").mtimeMs, fs.utimesSync("a", 5, new Date(86400000)), fs.statSync("a").mtime],
  () => fs.utimesSync("a", 5, "x"),
  () => [fs.renameSync("b", "d/b"), fs.existsSync("b"), fs.existsSync("d/b")],
  () => fs.renameSync("missing", "b"),
  () => fs.renameSync("a", "d"),
  () => fs.renameSync("d", "d/e/z"),
  () => fs.renameSync("d/g", "d/e"),
  () => [fs.cpSync("d", "copy/of/d", { recursive: true, filter: (from) => !from.endsWith("/h") }), fs.readdirSync("copy", { recursive: true }).sort()],
  () => fs.cpSync("d", "z"),
  () => fs.cpSync("d", "d/z", { recursive: true }),
  () => fs.cpSync("a", "x", { force: false, errorOnExist: true }),
  () => fs.cpSync("d", "a", { recursive: true }),
  () => [fs.truncateSync("a", 2), fs.truncateSync("a", 4), fs.readFileSync("a")],
  () => fs.unlinkSync("d"),
  () => fs.unlinkSync("missing"),
  () => fs.rmdirSync("d"),
  () => fs.rmdirSync("a"),
  () => fs.rmSync("d"),
  () => fs.rmSync("missing").code,
  () => [fs.rmSync("missing", { force: true }), fs.rmSync("link"), fs.rmSync("copy", { recursive: true }), fs.rmdirSync("d/g"), fs.readdirSync(".")],
  () => /^t-\w{6}$/.test(fs.mkdtempSync("t-")),
  () => withFd("f", "w+", (fd) => [fs.writeSync(fd, "abcdef"), fs.writeSync(fd, "X", 1), fs.writeSync(fd, Buffer.from("123"), 1, 1), fs.fstatSync(fd).size]),
  () => withFd("f", "r", (fd, b = Buffer.alloc(4)) => [fs.readSync(fd, b, 1, 2, null), fs.readSync(fd, b, { length: 1, position: 6 }), b, fs.readFileSync(fd, "utf8"), fs.readSync(fd, b)]),
  () => withFd("f", "a", (fd) => [fs.ftruncateSync(fd, 1), fs.writeSync(fd, "z"), fs.fsyncSync(fd), fs.readFileSync("f", "utf8")]),
  () => withFd("f", "r", (fd) => fs.writeSync(fd, "z")),
  () => withFd("f", "a", (fd) => fs.readSync(fd, Buffer.alloc(1))),
  () => withFd("f", "r", (fd) => fs.readSync(fd, Buffer.alloc(1), 0, 2)),
  () => fs.openSync("f", fs.constants.O_DIRECTORY),
  () => fs.closeSync(999),
  () => process.chdir("missing"),
  async () => [await fsp.writeFile("p", "1"), await fsp.appendFile("p", "2"), await fsp.readFile("p", "utf8"), kind(await fs.promises.stat("p"))],
  () => fsp.readFile("missing"),
  () => fsp.readFile(),
  () => fsp.readFile("p", { signal: AbortSignal.abort() }),
  () => fsp.readdir("d"),
  async () => {
    const file = await fsp.open("h", "w+");
    const results = [(await file.write("abc")).bytesWritten, (await file.read(Buffer.alloc(2), 0, 2, 1)).buffer, (await file.stat()).size];
    await file.close();
    return [results, await file.readFile().catch((error) => error.code)];
  },
  () => new Promise((resolve) => fs.readFile("p", "utf8", (...args) => resolve(args))),
  () => promisify(fs.stat)("missing"),
  () => fs.readFile("p"),
);
