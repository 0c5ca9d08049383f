/** Parsing, plugins and the playground in the system's Firefox, which Playwright cannot drive. */

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { launch, type Page } from "puppeteer-core";

import { findBrowser, type RunInPage, TIMEOUT_MILLISECONDS } from "./support/browser.ts";
import { assertHostsAgree, caseFiles } from "./support/cases.ts";
import { ROOT, scratchFolder } from "./support/paths.ts";
import { fresh, rogue } from "./support/plugins.ts";
import { serve } from "./support/site.ts";

const executablePath = findBrowser("FIREFOX", ["firefox-esr", "firefox"]);
const browser = await launch({ browser: "firefox", executablePath, timeout: TIMEOUT_MILLISECONDS });
after(() => browser.close());

async function visit(url: string): Promise<Page> {
  const page = await browser.newPage();
  page.setDefaultTimeout(TIMEOUT_MILLISECONDS);
  await page.goto(url);
  return page;
}

const inFirefox: RunInPage = async (url, run, input) => (await visit(url)).evaluate(run, input);

async function addPlugin(page: Page, name: string, bytes: Buffer): Promise<void> {
  const path = join(scratchFolder(), name);
  writeFileSync(path, bytes);
  await (await page.$("input[accept='.wasm']"))!.uploadFile(path);
}

/** The text of the first element that `selector` finds, once there is one. */
async function shown(page: Page, selector: string): Promise<string> {
  return (await page.waitForSelector(selector))!.evaluate((element) => element.textContent);
}

test("every case gives the native host's messages and deltas", async () => {
  await assertHostsAgree(
    inFirefox,
    caseFiles(join(ROOT, "tests/cases")).flatMap(([, cases]) => cases),
  );
});

test("the playground parses, runs a plugin, and stops one that loops", async () => {
  const page = await visit((await serve()).playground);
  assert.equal(await shown(page, ".call-head strong"), "get_weather");

  await page.$eval("textarea", (area) => area.select());
  await page.type("textarea", "<call>wait {}</call>");
  await page.waitForSelector(".call-card", { hidden: true });
  await addPlugin(page, "fresh.wasm", fresh());
  assert.equal(await shown(page, ".call-head strong"), "wait");

  await addPlugin(page, "stuck.wasm", rogue("loops-in-open"));
  assert.match(await shown(page, ".replay [role=alert]"), /stuck\.wasm was stopped/);
});
