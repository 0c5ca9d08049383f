/** A tiny seeded model on WebGPU, through the playground. */

import assert from "node:assert/strict";
import { after, afterEach, beforeEach, test } from "node:test";

import type { Page } from "playwright-core";

import { launch, visit } from "./support/browser.js";
import { nativeAnswer } from "./support/native.js";
import { ask, button, drop, loadModel, offerTools, select, send } from "./support/playground.js";
import { fresh } from "./support/plugins.js";
import { serve } from "./support/site.js";
import { CALLS, tinyModel } from "./support/tiny-model.js";

const models = { hermes: tinyModel(CALLS.hermes), fresh: tinyModel(CALLS.fresh) };
const [browser, site] = await Promise.all([launch({ webGpu: true }), serve(models)]);
after(() => browser.close());

let page: Page;
beforeEach(async () => {
  page = await visit(browser, site.playground);
});
afterEach(() => page.close());

function detected(parser: string): Promise<void> {
  return select(page, "Format")
    .filter({ hasText: `Detected: ${parser}` })
    .waitFor();
}

/** The weights are random, so only the constraint can make this a call. */
async function assertClockIsCalled(): Promise<void> {
  await offerTools(page, ["Clock"]);
  await page.getByLabel("Require a call first").check();
  await page.getByLabel("Token limit").fill("80");
  await ask(page, "What time is it?");
  const call = page.locator(".answer .call-card").first();
  assert.equal(await call.locator("strong").textContent(), "get_time");
  assert.match(JSON.parse(await call.locator(".call-result").innerText()).now, /\d+:\d\d:\d\d/);
  assert.ok((await page.locator(".answer").count()) > 1, "the result is fed back");
}

test("it gives the native engine's tokens", async () => {
  const question = "Tell me about tea.";
  const native = await nativeAnswer(
    ["--model", models.hermes, "--device", "cpu", "--precision", "full"],
    {
      messages: [{ role: "user", content: question }],
      max_tokens: 32,
    },
  );
  assert.equal(native.usage.completion_tokens, 32);

  await loadModel(page, "/hermes", { quantise: false });
  await offerTools(page, []);
  await page.getByLabel("Token limit").fill("32");
  await ask(page, question);
  assert.equal(
    await page.locator(".answer .message-content").textContent(),
    native.choices[0].message.content,
  );
  assert.match(await page.locator(".footnote").innerText(), /^32 tokens · [\d.]+ tokens\/s/);
});

test("the parser is detected, and a required call runs and feeds back", async () => {
  await loadModel(page, "/hermes");
  await detected("hermes");
  await assertClockIsCalled();
});

test("a dropped plugin is detected, and reads the model's calls", async () => {
  await loadModel(page, "/fresh");
  await drop(page, "fresh.wasm", fresh());
  await detected("fresh");
  await assertClockIsCalled();
});

test("the stop button ends an answer", async () => {
  await loadModel(page, "/hermes");
  await page.getByLabel("Token limit").fill("8000");
  await send(page, "Go on.");
  await page.locator(".answer .message-content").waitFor();
  await button(page, "Stop").click();
  await button(page, "Send").waitFor();
  assert.equal(await page.locator(".footnote").innerText(), "Stopped");
});

test("a folder with no model gets an error", async () => {
  await assert.rejects(loadModel(page, "/nothing"), /There is no config\.json in .*\/nothing\//);
});
