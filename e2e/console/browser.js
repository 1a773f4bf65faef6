// Opens the console in headless Chromium. BERTH and CHROMIUM name the programs, and BERTH_HOME a folder of its own.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import { chromium } from "playwright-core";

/** Runs berth, and resolves to what it printed whatever its exit status. */
export const berth = (args, { input = "", env } = {}) =>
  new Promise((resolve) => {
    execFile(process.env.BERTH, args, { env: { ...process.env, ...env } }, (_, stdout) => resolve(stdout.trim())).stdin.end(input);
  });

// Its own defaults would call its makers, so no name resolves but those of the loopback.
export const launch = () =>
  chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: [
      "--disable-background-networking", "--disable-component-update", "--disable-domain-reliability", "--no-pings", "--no-proxy-server", "--disable-gpu",
      "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });

/** Opens a link in a profile of its own. The test fails if a script throws, breaks the page's policy, or asks another origin for anything. */
export async function open(t, browser, link, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, reducedMotion: "reduce", ...options });
  context.setDefaultTimeout(60_000);
  const [page, faults, urls] = [await context.newPage(), [], []];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("console", (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => urls.push(request.url()));
  t.after(async () => {
    await context.close();
    assert.deepEqual([...faults, ...urls.filter((url) => new URL(url).origin !== new URL(link).origin)], []);
  });
  await page.goto(link);
  return { page, context, urls, faults };
}

/** Waits until a locator's text matches, or includes a string. */
export async function shows(locator, wanted) {
  for (const deadline = Date.now() + 60_000; ; await setTimeout(25)) {
    const text = (await locator.allTextContents()).join("\n");
    if (typeof wanted === "string" ? text.includes(wanted) : wanted.test(text)) return text;
    assert.ok(Date.now() < deadline, `${locator} has ${JSON.stringify(text.slice(0, 2000))}, and not ${wanted}`);
  }
}
