/** A tiny seeded model on WebGPU, through the playground. */

import assert from "node:assert/strict";
import { after, afterEach, beforeEach, test } from "node:test";

import type { Page } from "playwright-core";

import { launch, visit } from "../support/browser.ts";
import { nativeAnswer } from "../support/native.ts";
import {
  ask,
  button,
  drop,
  loadModel,
  offerTools,
  parsed,
  select,
  send,
} from "../support/playground.ts";
import { fresh } from "../support/plugins.ts";
import { serve } from "../support/site.ts";
import { CALLS, tinyModel } from "../support/tiny-model.ts";

const models = { hermes: tinyModel(CALLS.hermes), fresh: tinyModel(CALLS.fresh) };
const [browser, site] = await Promise.all([launch({ webGpu: true }), serve(models)]);
after(() => browser.close());

let page: Page;
beforeEach(async () => {
  page = await visit(browser, site.playground);
});
afterEach(() => page.close());

async function detected(parser: string): Promise<void> {
  const isShown = (label: string) =>
    [...document.querySelectorAll("input")].some(({ value }) => value === label);
  await page.waitForFunction(isShown, `Detected: ${parser}`);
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
  await button(page, "Open in Parse").click();
  assert.equal(await select(page, "Generation stopped").inputValue(), "abort");
});

test("a folder with no model gets an error", async () => {
  await assert.rejects(loadModel(page, "/nothing"), /There is no config\.json in .*\/nothing\//);
});

test("a refused message does not block the next, and sending scrolls to the answer", async () => {
  await loadModel(page, "/hermes");
  await offerTools(page, []);
  await page.getByLabel("Token limit").fill("4");
  await page.getByLabel("Your message").fill("Far too long.\n".repeat(3000));
  await button(page, "Send").click();
  assert.match(await page.locator(".answer").getByRole("alert").innerText(), /context/);
  await page.locator(".turns").evaluate((box) => box.scrollTo({ top: 0 }));

  await ask(page, "Short.");
  assert.match(await page.locator(".footnote").last().innerText(), /^4 tokens/);
  const below = await page
    .locator(".turns")
    .evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight);
  assert.ok(below < 2, `${below} px are out of view`);
});

test("a double click on Send does not stop the answer", async () => {
  await loadModel(page, "/hermes");
  await offerTools(page, []);
  await page.getByLabel("Token limit").fill("16");
  await page.getByLabel("Your message").fill("Go on.");
  await button(page, "Send").dblclick();
  assert.match(
    await page.locator('.answer[aria-busy="false"] .footnote').innerText(),
    /^16 tokens/,
  );
});

test("a call that is cut off has its warning, and opens in Parse as the model wrote it", async () => {
  await loadModel(page, "/hermes");
  await offerTools(page, ["Unit conversion"]);
  await page.getByLabel("Require a call first").check();
  await page.getByLabel("Token limit").fill("50");
  await ask(page, "Convert.");
  assert.equal(
    await page.locator(".answer .call-head small").innerText(),
    "Cut off: must not be run",
  );

  await button(page, "Open in Parse").click();
  await parsed(page);
  assert.match(
    await page.getByLabel("Model output").inputValue(),
    /^\s*<tool_call>\n\{"name": "convert_units"/,
  );
  assert.match(await page.getByRole("textbox", { name: "Tools" }).inputValue(), /convert_units/);
  assert.equal(await select(page, "Format").inputValue(), "hermes");
  assert.equal(await select(page, "Generation stopped").inputValue(), "length");
});

test("the view and the model are remembered, and a stored model can be removed", async () => {
  await loadModel(page, "/hermes");
  await page.reload();
  assert.equal(await page.getByLabel("Hugging Face id").inputValue(), "/hermes");
  const stored = page.getByRole("group", { name: "Stored in this browser" });
  assert.match(await stored.innerText(), /\/hermes\/\s+\d+ [KM]B/);
  await stored.getByRole("button", { name: "Remove" }).click();
  await stored.waitFor({ state: "detached" });

  await button(page, "Qwen/Qwen3-0.6B").click();
  assert.equal(await page.getByLabel("Hugging Face id").inputValue(), "Qwen/Qwen3-0.6B");
});

test("after a lost device the page says what to do, and that works", async () => {
  await loadModel(page, "/hermes");
  await offerTools(page, []);
  await page.getByLabel("Token limit").fill("4");
  await page.workers()[0]!.evaluate(() => {
    const { createCommandEncoder } = GPUDevice.prototype;
    GPUDevice.prototype.createCommandEncoder = function (descriptor) {
      this.destroy();
      return createCommandEncoder.call(this, descriptor);
    };
  });
  await page.getByLabel("Your message").fill("Go on.");
  await button(page, "Send").click();
  assert.match(
    await page.locator(".loader").getByRole("alert").innerText(),
    /^The browser lost its connection to the GPU\. Load the model again/,
  );

  await button(page, "Load model").click();
  await ask(page, "Once more.");
  assert.match(await page.locator(".footnote").last().innerText(), /^4 tokens/);
});
