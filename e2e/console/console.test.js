/* global document, getComputedStyle, window */
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { imageSize } from "../../internal/console/assets/pixels.js";
import { berth, launch, open, shows } from "./browser.js";

const browser = await launch();
after(() => browser.close());
const { BERTH_HTTP: origin, BERTH_TOKEN: operator } = JSON.parse(await berth(["env", "--json"]));

async function api(path, body, { token = operator, method = "POST" } = {}) {
  const response = await fetch(`${origin}/v1${path}`, { method, headers: { Authorization: `Bearer ${token}` }, body: Buffer.isBuffer(body) ? body : JSON.stringify(body) });
  assert.equal(response.status, 200, await response.clone().text());
  return response.json();
}
const exec = (workspace, command, token) => api("/exec", { workspace, command }, { token });
const write = (workspace, files) => api(`/workspaces/${workspace}/change`, { ops: Object.entries(files).map(([path, data]) => ({ op: "write", path, data })) });
const upload = (workspace, path, bytes) => api(`/workspaces/${workspace}/files/${path}`, bytes, { method: "PUT" });
const newToken = (request) => api("/tokens", request);
const signIn = async (t, route, { token, ...options } = {}) => open(t, browser, (await api("/logins", {}, { token })).url.replace("#/", `#${route}`), options);
const step = (page, text) => page.locator(".step", { has: page.locator("summary .step-text", { hasText: text }) });
const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
const follow = (scope, name) => scope.getByRole("link", { name, exact: true }).click();

test("a link signs in once, and no credential stays in an address", async (t) => {
  const { token, id } = await newToken({ name: "alice", tenant: "fresh" });
  const link = await berth(["console"], { env: { NATS_TOKEN: token } });
  const { page, urls } = await open(t, browser, link);
  await shows(page.locator(".identity"), "alice · fresh");
  await shows(page.locator("main"), /No job has ended lately.*Nothing is running/s);
  assert.equal(page.url(), `${origin}/console/#/`);
  const stored = await page.evaluate(() => JSON.stringify({ ...localStorage }) + document.cookie);
  assert.ok(![link, stored].some((text) => text.includes(token)) && !urls.slice(1).some((url) => /b[ls]\.\w{20}/.test(url)));
  await follow(page, "Workspaces");
  await page.reload();
  await shows(page.locator("main"), "No workspaces yet");

  await press(page, "Sign out");
  await page.goto(link);
  await shows(page.getByRole("alert"), "used already");
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("alert"), "unknown, revoked or expired");
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await shows(page.locator("h1"), "Fleet");
  await berth(["token", "revoke", "--tenant", "fresh", id]);
  await shows(page.locator(".sign-in"), "revoked");
});

test("a link asks before it changes who is signed in, and commands stay with their session", async (t) => {
  const { token } = await newToken({ name: "mallory", tenant: "lure" });
  const { page } = await signIn(t, "/");
  await shows(page.getByRole("region", { name: "Jobs under way" }).locator("header"), "of the tenant default");
  const visit = async (token) => page.goto((await api("/logins", {}, { token })).url.replace("#/", "#/workspaces/recall"));
  const command = page.getByLabel("Command", { exact: true });
  await visit(operator);
  await command.fill("echo secret");
  await command.press("Enter");
  await shows(step(page, "echo secret"), "exit 0");
  const stored = () => page.evaluate(() => localStorage.getItem("berth.session"));
  const before = await stored();
  await visit(token);
  await shows(page.getByRole("dialog"), /You are operator.*makes you mallory of the tenant lure/);
  await press(page.getByRole("dialog"), "Cancel");
  assert.equal(await stored(), before);
  await command.press("ArrowUp");
  assert.equal(await command.inputValue(), "echo secret");
  await visit(token);
  await press(page.getByRole("dialog"), "Switch");
  await shows(page.locator(".identity"), "mallory · lure");
  await command.press("ArrowUp");
  assert.equal(await command.inputValue(), "");
});

test("a timeline has no gap after a fault, and does not outlive its workspace", async (t) => {
  await write("again", { old: "" });
  const { page } = await signIn(t, "/workspaces/again");
  await shows(page.locator(".step-state"), /^r1$/);
  let resolve;
  const written = new Promise((done) => (resolve = done));
  await page.route(/\/log\?limit=5$/, (route) => written.then(() => route.continue()));
  await page.route(/\/log\?limit=100&/, (route) => route.abort(), { times: 1 });
  for (let i = 0; i < 8; i++) await write("again", { [i]: "" });
  resolve();
  await shows(page.locator(".step-state"), /^r9\nr8\nr7\nr6\nr5\nr4\nr3\nr2\nr1$/);

  await page.locator(".step summary").last().click();
  await press(page, "Undo");
  await berth(["workspace", "rm", "again"]);
  await write("again", { new: "kept" });
  await press(page.getByRole("dialog"), "Undo");
  await shows(page.getByRole("dialog").getByRole("alert"), "removed and made again");
  await shows(page.locator(".step-state"), /^r1$/);
  assert.equal(await berth(["read", "-w", "again", "new"]), "kept");
});

test("an image is measured before it is decoded", async (t) => {
  const { page } = await signIn(t, "/");
  const made = await page.evaluate(() => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 300, height: 7 });
    return ["png", "jpeg", "webp"].map((type) => canvas.toDataURL(`image/${type}`).split(",")[1]);
  });
  const images = made.map((text) => Buffer.from(text, "base64"));
  const headers = [
    "474946383961 0100 0100 000000 21f9 04 00000000 00 2c 0000 0000 2c01 0700",
    "52494646 00000000 57454250 56503820 00000000 000000 9d012a 2c01 0700",
    "52494646 00000000 57454250 5650384c 00000000 2f 2b810100",
    "424d 00000000 00000000 00000000 28000000 2c010000 f9ffffff",
  ].map((text) => Buffer.from(text.replaceAll(" ", ""), "hex"));
  for (const bytes of [...images, ...headers]) assert.deepEqual([imageSize(bytes), imageSize(bytes.subarray(0, 18))], [[300, 7], undefined]);

  const huge = Buffer.from(images[0]);
  for (const at of [16, 20]) huge.writeUInt32BE(20000, at);
  for (const [name, bytes, text] of [["huge.png", huge, /too large to show.*20000 × 20000/], ["small.jpg", images[1], "300 × 7"]]) {
    await upload("images", name, bytes);
    await page.goto(`${origin}/console/#/workspaces/images/files?path=${name}`);
    await shows(page.locator("main"), text);
  }
});

test("the charts follow the tenant's jobs, and ride out a lost connection", async (t) => {
  const { token } = await newToken({ name: "bob", tenant: "charted" });
  await Promise.all([exec("w", "true", token), exec("w", "false", token), exec("elsewhere", "true")]);
  const { page, context } = await signIn(t, "/", { token });
  await shows(page.locator(".figure").first(), /^2$/);
  await shows(page.getByRole("region", { name: "Workers" }), /isolate.*ready/s);
  await context.setOffline(true);
  await shows(page.locator(".connection"), "cannot be reached");
  const { job } = await api("/exec", { workspace: "w", command: "sleep 600", detach: true }, { token });
  t.after(() => api(`/jobs/${job}/kill`, {}, { token }));
  await exec("w", "true", token);
  await context.setOffline(false);
  await shows(page.locator(".figure").first(), /^3$/);
  await shows(page.getByRole("region", { name: "Jobs under way" }), /sleep 600.*running/s);
  await shows(page.locator(".connection"), /^$/);

  let counted = 0;
  await page.getByRole("group", { name: "Jobs by backend" }).focus();
  for (const seen = new Set(); counted < 3; await page.keyboard.press("ArrowLeft")) {
    const [, time, jobs] = (await page.locator(".tip").first().textContent()).match(/^(.*)isolate(\d*)/);
    assert.ok(seen.size < 90);
    if (seen.size < seen.add(time).size) counted += Number(jobs);
  }
  assert.equal(counted, 3);
  assert.ok((await page.locator('.bars[data-series="isolate"]').boundingBox()).height > 10);

  const read = async (name, wanted) => {
    const chart = page.getByRole("group", { name });
    await chart.focus();
    for (let back = 0; !wanted.test(await chart.locator(".tip").textContent()); back++) {
      assert.ok(back < 90, `no step of ${name} has ${wanted}`);
      await page.keyboard.press("ArrowLeft");
    }
  };
  await read("Latency", /isolate[\d.]+\s?m?s · [\d.]+\s?m?scontainer–/);
  await shows(page.locator(".figure").last(), /^1$/);
  const more = []; // Linux has eight slots.
  const kill = (jobs) => Promise.all(jobs.map(({ job }) => api(`/jobs/${job}/kill`, {}, { token })));
  t.after(() => kill(more));
  while (more.length < 9) more.push(await api("/exec", { workspace: "w", command: "sleep 599", detach: true }, { token }));
  await shows(page.locator(".tile").last(), /^Running now82 more in the queue$/);
  await kill(more.splice(7));
  await shows(page.locator(".tile").last(), /^Running now8the queue is empty$/);
  await shows(page.locator(".figure").first(), /^3$/);
  await read("Queue", /running8queued[2-9]$/);
  await follow(page, "sleep 600");
  await step(page, "sleep 600").getByRole("button", { name: "Kill" }).waitFor();
});

test("commands run, stream, are killed, undone and forked, by keyboard too", async (t) => {
  const { page } = await signIn(t, "/workspaces/work");
  await shows(page.locator("main"), /does not exist yet.*Nothing has happened/s);
  const run = async (command) => {
    await page.getByLabel("Command", { exact: true }).fill(command);
    await page.keyboard.press("Enter");
    return step(page, command);
  };
  await shows((await run("seq 3 > a.txt")).locator(".added"), "+1\n+2\n+3");
  const edit = await run("sed -i s/2/two/ a.txt; echo edited; echo oops >&2; exit 3");
  await shows(edit, /exit 3r2.*Why isolate: \w.*edited\n.*-2\+two/s);
  await shows(edit.locator(".stderr"), "oops");
  await exec("work", "wc -l a.txt");
  await shows(step(page, "wc -l a.txt"), "exit 0");
  await shows(await run("echo forbidden"), "Denied: that word is forbidden");

  await page.getByLabel("Backend").selectOption("container");
  const slow = await run("echo first; touch kept; sleep 600");
  await shows(slow, /running.*first\n/s);
  await press(slow, "Kill");
  await shows(slow, /killedr3.*Akept/s);
  await page.getByLabel("Command", { exact: true }).press("ArrowUp");
  assert.equal(await page.getByLabel("Command", { exact: true }).inputValue(), "echo first; touch kept; sleep 600");

  await page.reload();
  await step(page, "seq 3").locator("summary").press("Enter");
  await step(page, "seq 3").getByRole("button", { name: "Undo" }).press("Enter");
  await press(page.getByRole("dialog"), "Undo");
  await shows(page.getByRole("dialog").getByRole("alert"), "a.txt");
  await page.keyboard.press("Escape");
  await edit.locator("summary").press("Enter");
  await shows(edit.locator(".output"), "edited");
  await press(edit, "Undo");
  await press(page.getByRole("dialog"), "Undo");
  await shows(page.locator(".step").first(), /undo.*r4/s);
  assert.equal(await berth(["read", "-w", "work", "a.txt"]), "1\n2\n3");

  await press(edit, "Fork from here");
  await page.keyboard.type("branch\n");
  await shows(page.locator("h1"), "branch");
  assert.equal(await berth(["read", "-w", "branch", "a.txt"]), "1\ntwo\n3");

  await page.goto(`${origin}/console/#/workspaces/work/decisions`);
  await shows(page.locator(".decision"), /container.*sleep 600.*denied.*that word is forbidden/s);
  await page.getByLabel("Outcome").selectOption("refused");
  await exec("work", "echo forbidden again");
  await shows(page.locator(".decision summary .mono"), /^exececho forbidden again\nexececho forbidden$/);
});

test("many jobs can be followed at once, and a flood does not take an open step away", async (t) => {
  const jobs = await Promise.all(Array.from({ length: 7 }, (_, i) => api("/exec", { workspace: "many", command: `echo started ${i}; sleep 600`, detach: true })));
  const { page } = await signIn(t, "/workspaces/many");
  for (const i of jobs.keys()) await step(page, `started ${i}`).locator("summary").press("Enter");
  await press(step(page, "started 6"), "Kill");
  await shows(step(page, "started 6"), "killed");
  await Promise.all(jobs.map(({ job }) => api(`/jobs/${job}/kill`)));
  await shows(page.locator(".output"), /^(started \d\n\n?){7}$/);

  for (let i = 0; i < 11; i++) await Promise.all(Array.from({ length: 50 }, () => exec("many", ": forbidden")));
  await press(page, "More have come: show the latest");
  await page.getByRole("button", { name: "Show older" }).waitFor();
  assert.equal(await page.locator("details[open]").count(), 0);
});

test("long histories, directories, files and output come in pages", async (t) => {
  await write("big", Object.fromEntries(Array.from({ length: 250 }, (_, i) => [`many/${1000 + i}`, ""])));
  await upload("big", "long.txt", Buffer.from(Array.from({ length: 300_000 }, (_, i) => `line é ${i + 1}\n`).join("")));
  const binary = Buffer.from(Array.from({ length: 5000 }, (_, i) => i % 256));
  await upload("big", "data.bin", binary);
  await upload("big", "dot.gif", Buffer.from("R0lGODlhAQABAIAAAP8AAAAAACH5BAAAAAAALAAAAAABAAEAAAICRAEAOw==", "base64"));
  for (let i = 0; i < 30; i++) await exec("big", i % 2 ? `echo ${i}` : `echo ${i} > n`);
  await exec("big", "seq 200000");
  const { page } = await signIn(t, "/workspaces/big");
  await step(page, "seq 200000").locator("summary").click();
  assert.ok((await shows(page.locator(".output"), /\n200000\n$/)).length < 300_000);
  await page.getByText("Only the end is shown").waitFor();
  await press(page, "Show older");
  await page.locator(".step").nth(34).waitFor();
  const numbers = (await page.locator(".step summary .mono").allTextContents()).slice(1, 31).map((text) => Number(text.split(" ")[1]));
  assert.deepEqual(numbers, Array.from({ length: 30 }, (_, i) => 29 - i));

  await follow(page, "Files");
  await follow(page, "many");
  await press(page, "Show more");
  await page.getByRole("link", { name: "1249" }).waitFor();
  assert.equal(await page.locator("tbody tr").count(), 250);
  const view = (path) => page.goto(`${origin}/console/#/workspaces/big/files?path=${path}`);
  await view("long.txt");
  await shows(page.locator(".code"), /^line é 1line é 2.*é 2000$/);
  await press(page, "Next");
  await shows(page.locator('[data-number="2001"]'), /^line é 2001$/);
  await press(page, "End");
  const [, first] = (await shows(page.locator(".code"), /line é 300000$/)).match(/^line é (\d+)/);
  await press(page, "Previous");
  await shows(page.locator(".code"), new RegExp(`line é ${first - 1}$`));
  await view("data.bin");
  await shows(page.locator('[data-number="00000040"]'), /^40 41 42 .*@ABCDEFGHIJKLMNO$/);
  const [saved] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
  assert.deepEqual(await readFile(await saved.path()), binary);
  await view("dot.gif");
  await shows(page.locator("figcaption"), "1 × 1");
  await view("missing");
  await shows(page.getByRole("alert"), /Not found.*missing/);
});

const attack = `<img src=x onerror=window.owned=1><script>window.owned=1</script>`;

test("names, contents and output are only ever text", async (t) => {
  const names = {
    [attack.replace("/", "")]: attack.replace("/", ""), "invoice\u202Egpj.exe": String.raw`invoice\u{202e}gpj.exe`, "two\nlines\x1b[31m": String.raw`two\nlines\e[31m`,
    "not\udcffutf8": String.raw`not\xffutf8`, "a?b#c&d=%2e%2e\\ +": "a?b#c&d=%2e%2e\\ +", "javascript:alert(1)": "javascript:alert(1)", "👩‍💻\u200B": String.raw`👩‍💻\u{200b}`,
    "page.svg": "page.svg", "false.png": "false.png", __proto__x: "__proto__x",
  };
  await write("hostile", Object.fromEntries(Object.entries(names).map(([name], i) => [name, `<svg xmlns="http://www.w3.org/2000/svg" onload="window.owned=1">${attack}\u2066\udc80 ${i}`])));
  await api("/workspaces/hostile", { labels: { note: attack } }, { method: "PATCH" });
  await api("/workspaces/hostile/change", { ops: [{ op: "symlink", path: "link", target: attack }] });
  await exec("hostile", `printf '%s\\e]0;x\\a\\r\\0\\377\u202E\\n\\nevent: result\\n' '${attack}'`);
  const { page, faults } = await signIn(t, "/workspaces/hostile");
  const harmless = async () => {
    assert.equal(await page.evaluate(() => window.owned ?? document.querySelectorAll("main :is(img, script, iframe, [onload], [onerror])").length), 0);
    assert.doesNotMatch((await page.locator("body").textContent()).replaceAll("👩‍💻", ""), /[^\P{Cc}\n\t]|[\p{Cf}\p{Cs}]/u);
  };
  await step(page, "printf").locator("summary").click();
  await shows(page.locator(".output"), `${attack}${String.raw`\e]0;x\x07\r\x00\xff\u{202e}`}\n\nevent: result\n`);
  await step(page, "write").locator("summary").click();
  await shows(page.locator(".added"), `${attack}${String.raw`\u{2066}\x80`}`);
  await shows(page.locator(".subtitle"), `note=${attack}`);
  await harmless();
  await follow(page.getByRole("navigation", { name: "Workspace" }), "Decisions");
  await page.locator(".decision summary", { hasText: "printf" }).click();
  await shows(page.locator(".decision pre"), attack);
  await harmless();

  await follow(page, "Files");
  await shows(page.locator("tbody"), `→ ${attack}`);
  await harmless();
  for (const [i, shown] of Object.values(names).entries()) {
    await page.locator("tbody a", { hasText: shown }).click();
    await shows(page.locator(".code"), `${attack}${String.raw`\u{2066}\x80`} ${i}`);
    await shows(page.locator(".crumbs"), shown);
    await harmless();
    await page.goBack();
  }

  // Even a slip in the console's own code could not make markup of a string.
  assert.deepEqual(faults, []);
  await assert.rejects(page.evaluate((html) => (document.body.innerHTML = html), attack), /TrustedHTML/);
  await page.reload();
  faults.length = 0;
});

test("no file is a page of the console's origin, and no other origin is served", async (t) => {
  await write("origins", { "page.html": attack });
  const { context } = await signIn(t, "/");
  const other = await context.newPage();
  const authorization = { Authorization: `Bearer ${operator}` };
  await other.setExtraHTTPHeaders(authorization); // As if a browser sent it unasked.
  for (const url of [`${origin}/v1/workspaces/origins/files/page.html`, await berth(["publish", "-w", "origins", "page.html"])]) {
    await assert.rejects(other.goto(url), /Download is starting|ERR_ABORTED/);
  }

  const site = createServer((_, response) => response.end("<!doctype html>another site")).listen(0, "127.0.0.1");
  t.after(() => site.close());
  await once(site, "listening");
  await api("/exec", { workspace: "origins", command: "echo a preview > index.html; python3 -m http.server 8000 & until (: </dev/tcp/127.0.0.1/8000); do sleep 0.1; done" });
  const revision = async () => (await api("/workspaces/origins", undefined, { method: "GET" })).revision;
  const before = await revision();
  for (const [url, text] of [[`http://127.0.0.1:${site.address().port}/`, "another site"], [(await api("/workspaces/origins/previews", { port: 8000 })).url, "a preview"]]) {
    await other.goto(url);
    await shows(other.locator("body"), text);
    const targets = ["/v1/exec", "/console/main.js", "/console/"].map((path) => origin + path);
    // Chromium keeps a refused reply from the page, and only its log of the network has the status.
    const [network, statuses] = [await context.newCDPSession(other), []];
    await network.send("Network.enable");
    const answered = new Promise((resolve) => network.on("Network.responseReceivedExtraInfo", ({ statusCode }) => statusCode !== 404 && statuses.push(statusCode) === targets.length && resolve()));
    const found = await other.evaluate(([exec, script, page]) => {
      fetch(exec, { method: "POST", mode: "no-cors", body: '{"workspace": "origins", "command": "touch owned"}' }).catch(() => {});
      document.body.append(Object.assign(document.createElement("script"), { src: script }), Object.assign(document.createElement("iframe"), { src: page }));
      return localStorage.length;
    }, targets);
    await answered;
    await network.detach();
    assert.deepEqual([found, ...statuses], [0, 403, 403, 403]);
  }
  assert.equal(await revision(), before);
});

test("a token that may only read one workspace is offered only that, at any width", async (t) => {
  await Promise.all([exec("shared", `echo hi > ${"long-name-".repeat(20)}`), exec("private", "echo hi > f")]);
  const { token } = await newToken({ name: "guest", workspaces: ["shared"], read_only: true });
  const { page } = await signIn(t, "/", { token, viewport: { width: 360, height: 700 }, colorScheme: "dark" });
  const fits = async () => assert.equal(await page.evaluate(() => document.documentElement.scrollWidth > window.innerWidth), false);
  await shows(page.locator("body"), /read-only.*in shared/s);
  await shows(page.locator(".figure").first(), /^1$/);
  await fits();
  await follow(page, "Workspaces");
  await shows(page.locator("tbody a"), /^shared$/);
  await follow(page, "shared");
  await step(page, "echo hi").locator("summary").click();
  await shows(page.locator(".added"), "+hi");
  assert.equal(await page.locator("main :is(button, textarea):visible").count(), 0);
  await fits();
  await follow(page.getByRole("navigation", { name: "Console" }), "Decisions");
  await shows(page.locator(".decision .who > :first-child"), /^shared$/);
  await fits();
  await page.goto(`${origin}/console/#/workspaces/private`);
  await shows(page.getByRole("alert"), /Not allowed.*not for the workspace/);

  const red = () => page.evaluate(() => Number(getComputedStyle(document.documentElement).backgroundColor.match(/\d+/)));
  assert.ok((await red()) < 50);
  await press(page, "Switch between light and dark");
  await page.reload();
  await shows(page.getByRole("alert"), "Not allowed");
  assert.ok((await red()) > 200);
});
