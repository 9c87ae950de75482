// Checks report pages in a real browser, and with --screenshot FILE makes the picture in the docs.
// It needs `whilst` and `chromium` on PATH, and playwright-core: see CONTRIBUTING.md.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const { chromium } = createRequire(import.meta.url)("playwright-core");
const examples = fileURLToPath(new URL("../../../examples/logins", import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "whilst-browser-"));
const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});
const faults = [];

async function open(cwd, ...args) {
  const file = join(folder, "report.html");
  execFileSync("whilst", ["report", ...args, "-o", file], { cwd, stdio: "pipe" });
  const page = await browser.newPage({ viewport: { width: 1180, height: 780 } });
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => request.url().startsWith("file:") || faults.push(request.url()));
  await page.goto(pathToFileURL(file).href);
  return page;
}

try {
  const logins = ["takeover.drl", "Login=logins.csv", "Check=checks.csv"];
  let page = await open(examples, ...logins);
  await page.selectOption("#filter", "Possible takeover");
  const first = await page.textContent("#detail h2");
  await page.locator("#list li:visible").nth(1).click();
  assert.notEqual(await page.textContent("#detail h2"), first);
  assert.equal(await page.locator(".lane .absence").count(), 1);
  assert.ok((await page.locator(".lane .event").count()) >= 4);
  if (process.argv[2] === "--screenshot") await page.screenshot({ path: process.argv[3], fullPage: true });
  await page.keyboard.press("ArrowUp");
  assert.equal(await page.textContent("#detail h2"), first);
  await page.locator(".bin.full").last().click();
  assert.match(await page.textContent("#detail h2"), /^Failed login/);

  page = await open(examples, ...logins, "--to", "2026-01-01");
  assert.match(await page.textContent("#summary"), /^No matches/);

  const note = '</script><img src=x onerror="console.log(1)"><!--';
  writeFileSync(join(folder, "e.jsonl"), JSON.stringify({ ts: "2026-03-02T09:00:00Z", note }));
  writeFileSync(join(folder, "e.drl"), 'rule "<img src=x>" when $e : E() then end');
  page = await open(folder, "e.drl", "E=e.jsonl");
  assert.equal(await page.locator("img").count(), 0);
  assert.ok((await page.textContent("#detail")).includes(JSON.stringify(note)));

  assert.deepEqual(faults, []);
  console.log("ok");
} finally {
  await browser.close();
  rmSync(folder, { recursive: true });
}
