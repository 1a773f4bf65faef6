// Drives berth mcp with the official TypeScript client. BERTH names the program, and BERTH_HOME a folder of its own.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const program = process.env.BERTH;
const berth = (args, input) => execFileSync(program, args, { input, encoding: "utf8" });
const stdio = (...args) => new StdioClientTransport({ command: program, args: ["mcp", ...args], env: process.env });

async function connect(t, transport) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transport);
  t.after(() => client.close());
  const use = (isError) => async (name, input, expected = /^/, options = {}) => {
    const result = await client.callTool({ name, arguments: input }, undefined, { timeout: 120_000, ...options });
    const { text } = result.content[0];
    assert.equal(result.isError ?? false, isError, text);
    assert.match(text, expected);
    return text;
  };
  return { client, ok: use(false), fails: use(true) };
}

async function serve(t, workspace) {
  const server = spawn(program, ["mcp", "-w", workspace, "--http", ":0", "--json"], { stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => server.kill());
  const { url, token } = JSON.parse((await once(createInterface(server.stdout), "line"))[0]);
  const headers = { Authorization: `Bearer ${token}` };
  return { server, url, headers, transport: () => new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }) };
}

async function untilNoJobRuns(workspace) {
  while (berth(["jobs", "-w", workspace, "--json"]) !== "") await setTimeout(100);
}

const jobOf = (text) => text.match(/job[ =]"?(j\w{24})/)[1];

test("files", async (t) => {
  const { client, ok, fails } = await connect(t, stdio("-w", "files"));
  await ok("ls", {}, /empty/);
  await ok("write", { path: "/workspace/src/a.py", content: "x = 1\nx = 1\ny = 2" }, /^Revision 1: add src\/a.py$/);
  await ok("read", { path: "src/a.py" }, /^ {5}1\tx = 1\n {5}2\tx = 1\n {5}3\ty = 2\n$/);
  await ok("read", { path: "src/a.py", offset: 2, limit: 1 }, /^ {5}2\tx = 1\n\[More follows: call again with offset=3\]$/);
  await fails("read", { path: "src/a.py", offset: 9 }, /only 3 lines/);
  await fails("edit", { path: "src/a.py", old_text: "x = 1", new_text: "" }, /replace_all/);
  await fails("edit", { path: "src/a.py", old_text: "z", new_text: "" }, /Read the file again/);
  await ok("edit", { path: "src/a.py", old_text: "y = 2", new_text: "y = 3" }, /modify src\/a.py/);
  await ok("diff", {}, /-y = 2\n.*\n\+y = 3/);
  await ok("write", { path: "dos.txt", content: "a\r\nb\r\n" });
  await ok("edit", { path: "dos.txt", old_text: "a\nb", new_text: "c\nd" });
  assert.equal(berth(["read", "-w", "files", "dos.txt"]), "c\r\nd\r\n");
  await ok("ls", {}, /^dos.txt \(6 bytes\)\nsrc\/\n$/);
  await ok("find", { pattern: "**/*.{py,go}" }, /^src\/a.py \(17 bytes\)\n$/);
  await ok("grep", { pattern: "Y =", ignore_case: true, context: 1 }, /^src\/a.py-2-x = 1\nsrc\/a.py:3:y = 3\n$/);
  await ok("grep", { pattern: "=", glob: "*.py", files_only: true }, /^src\/a.py\n$/);
  await fails("grep", { pattern: "f(" }, /set fixed/);
  await fails("read", { path: "nothing" }, /ls or find/);
  await fails("read", { path: "src" }, /Use ls/);
  await fails("read", { path: "../etc/passwd" }, /only \/workspace/);
  await fails("read", {}, /path/);

  await ok("write", { path: "long", content: `${"é".repeat(50_000)}\n${"line\n".repeat(9000)}` });
  await ok("read", { path: "long" }, /^ {5}1\té{1000}… \[the line has 98000 more bytes[^]*offset=2001\]$/);
  const png = Buffer.from("89504e470d0a1a0a0000000d49484452", "hex");
  berth(["write", "-w", "files", "picture"], png);
  const { content } = await client.callTool({ name: "read", arguments: { path: "picture" } });
  assert.deepEqual(content[1], { type: "image", mimeType: "image/png", data: png.toString("base64") });
  berth(["write", "-w", "files", "blob"], Buffer.alloc(9));
  await fails("read", { path: "blob" }, /binary/);

  const link = (await ok("publish", { path: "src/a.py" })).split("\n")[0];
  await fails("delete", { path: "src" }, /Set recursive/);
  await ok("delete", { path: "src", recursive: true }, /delete src/);
  assert.match(await (await fetch(link)).text(), /y = 3/);
});

test("history, within what the agent was given", async (t) => {
  berth(["write", "-w", "private", "f"], "secret");
  const { ok, fails } = await connect(t, stdio("-w", "history"));
  const job = jobOf(await ok("exec", { command: "echo 1 >a" }));
  await ok("fork", { name: "attempt" }, /workspace="attempt"/);
  await ok("exec", { command: "echo 2 >b", workspace: "attempt" });
  await ok("diff", { workspace: "attempt", from_workspace: "history", names_only: true }, /^add b\n$/);
  await ok("merge", { source: "attempt" }, /add b/);
  await ok("log", {}, new RegExp(`revision 1 .* job ${job}: "echo 1 >a"`));
  await fails("undo", {}, /revision or a job/);
  await ok("undo", { job }, /delete a/);
  await ok("write", { path: "b", content: "ours" });
  await ok("write", { path: "b", content: "theirs", workspace: "attempt" });
  await fails("merge", { source: "attempt" }, /Paths: b\n.*prefer/);
  await fails("fork", { name: "private" }, /another name/);
  for (const [name, input] of [["read", { path: "f", workspace: "private" }], ["merge", { source: "private" }], ["diff", { from_workspace: "private" }]]) {
    await fails(name, input, /--workspaces/);
  }
  const foreign = berth(["exec", "-w", "private", "--detach", "cat f"]).trim();
  for (const name of ["output", "kill"]) await fails(name, { job: foreign }, /not given/);

  // A background job reports its changes, and the fork that keeps those of one that met a conflict.
  const background = async (command) => jobOf(await ok("exec", { command, background: true }));
  await ok("output", { job: await background("echo 3 >c"), wait_seconds: 100 }, /Revision \d+: add c/);
  const late = await background("echo up; until [ -e /tmp/go ]; do sleep 0.05; done; echo late >c");
  while (!(await ok("output", { job: late, wait_seconds: 1 })).startsWith("up\n"));
  await ok("exec", { command: "echo early >c" });
  await ok("exec", { command: "touch /tmp/go" });
  const [, kept] = (await ok("output", { job: late, wait_seconds: 100 }, /conflict/)).match(/source="(.*?)"/);
  await ok("read", { path: "c", workspace: kept }, /late/);
});

test("read-only mode", async (t) => {
  const list = async (...args) => (await (await connect(t, stdio(...args))).client.listTools()).tools;
  const [all, reading] = [await list(), await list("--read-only")];
  assert.deepEqual(reading.map((tool) => tool.name), ["diff", "find", "grep", "log", "ls", "output", "read"]);
  assert.deepEqual(all.filter((tool) => tool.annotations.readOnlyHint), reading);
  assert.deepEqual(all.filter((tool) => tool.annotations.openWorldHint).map((tool) => tool.name), ["exec", "publish"]);
  const { client } = await connect(t, stdio("--read-only"));
  await assert.rejects(client.callTool({ name: "write", arguments: { path: "f", content: "" } }), /unknown tool/);
});

for (const way of ["stdio", "http"]) {
  test(`commands, by ${way}`, async (t) => {
    const transport = way === "http" ? (await serve(t, way)).transport : () => stdio("-w", way);
    const { ok, fails } = await connect(t, transport());
    await ok("exec", { command: "mkdir d; cd d; export A=1; echo hi >f" }, /^\[exit code 0, backend isolate, job \w+\]\n\[Revision 1: add d\/f\]$/);
    await ok("exec", { command: "perl -e 'print $ENV{A}'; pwd; exit 3" }, /^1\/workspace\/d\n\[exit code 3, backend (container|vm)/);
    await ok("exec", { command: "cat; rm f", stdin: "in", dry_run: true }, /^in\n[^]*Discarded changes: delete d\/f/);
    await (await connect(t, transport())).ok("exec", { command: "echo $PWD-$A" }, /^\/workspace-\n/);
    await fails("exec", { command: "sleep 60", timeout_seconds: 1 }, /timeout[^]*timeout_seconds/);

    const cut = await ok("exec", { command: "seq 20000; echo end >&2" }, /^1\n2\n[^]*bytes cut[^]*\n20000\nend\n\[exit code 0/);
    assert.ok(cut.length < 31_000);
    let whole = cut.slice(0, cut.indexOf("["));
    for (let text = cut, more; (more = text.match(/offset=(\d+)/)); whole += text.slice(0, text.indexOf("["))) {
      text = await ok("output", { job: jobOf(cut), offset: Number(more[1]) });
    }
    assert.equal(whole, `${Array.from({ length: 20000 }, (_, i) => i + 1).join("\n")}\nend\n`);

    const job = jobOf(await ok("exec", { command: "echo up; sleep 600", background: true }, /background/));
    while (!(await ok("output", { job, wait_seconds: 1 }, /still running/)).startsWith("up\n"));
    await ok("kill", { job });
    await ok("output", { job, offset: 3, wait_seconds: 100 }, /^\[killed/);

    // Progress shows the latest line, and cancelling kills the command.
    const cancel = new AbortController();
    const onprogress = ({ message }) => message === "working" && cancel.abort(new Error("enough"));
    await assert.rejects(ok("exec", { command: "perl -e 1; echo working; sleep 600" }, /^/, { onprogress, signal: cancel.signal }), /enough/);
    await untilNoJobRuns(way);
  });
}

test("HTTP needs the token and refuses other origins, and stopping kills commands", async (t) => {
  const { server, url, headers, transport } = await serve(t, "guarded");
  assert.equal((await fetch(url, { method: "POST" })).status, 401);
  assert.equal((await fetch(url, { method: "POST", headers: { ...headers, Origin: "http://example.com" } })).status, 403);
  const { ok } = await connect(t, transport());
  await new Promise((onprogress) => ok("exec", { command: "sleep 600" }, /^/, { onprogress }).catch(() => {}));
  server.kill();
  assert.deepEqual(await once(server, "exit"), [0, null]);
  await untilNoJobRuns("guarded");
});

test("a client that leaves takes its command along, and a session outlasts the server", async (t) => {
  const { client, ok } = await connect(t, stdio("-w", "lasting"));
  await ok("exec", { command: "export A=kept" });
  berth(["down"]);
  await ok("exec", { command: "echo $A" }, /^kept/);
  await new Promise((onprogress) => ok("exec", { command: "sleep 600" }, /^/, { onprogress }).catch(() => {}));
  await client.close();
  await untilNoJobRuns("lasting");
});

test("the protocol without sessions", async (t) => {
  const { url, headers } = await serve(t, "stateless");
  const version = "2026-07-28";
  const exec = async (command) => {
    const _meta = { "io.modelcontextprotocol/protocolVersion": version, "io.modelcontextprotocol/clientCapabilities": {} };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "exec", arguments: { command }, _meta } });
    const protocol = { "Mcp-Protocol-Version": version, "Mcp-Method": "tools/call", "Mcp-Name": "exec", Accept: "application/json, text/event-stream" };
    return (await fetch(url, { method: "POST", body, headers: { ...headers, ...protocol, "Content-Type": "application/json" } })).text();
  };
  await exec("export A=kept");
  assert.match(await exec("echo $A"), /"text":"kept\\n/);
});
