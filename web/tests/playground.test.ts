/** The built playground under a sub-path, in a browser with no WebGPU. */

import assert from "node:assert/strict";
import { after, afterEach, beforeEach, test } from "node:test";

import type { Page } from "playwright-core";

import { launch, visit } from "./support/browser.js";
import { button, drop, region, select } from "./support/playground.js";
import { fresh, rogue } from "./support/plugins.js";
import { serve } from "./support/site.js";

const [browser, site] = await Promise.all([launch(), serve()]);
after(() => browser.close());

let page: Page;
beforeEach(async () => {
  page = await visit(browser, site.playground);
  await parsed();
});
afterEach(() => page.close());

function parsed(): Promise<void> {
  return page.locator('.replay[aria-busy="false"]').waitFor();
}

async function paste(text: string): Promise<void> {
  await page.getByLabel("Model output").fill(text);
  await parsed();
}

function coloured(role: string): Promise<string[]> {
  return page.locator(`.transcript .${role}`).allTextContents();
}

function calls(): Promise<string[]> {
  return region(page, "Message").locator(".call-head strong").allTextContents();
}

test("every sample parses, and its transcript is its text", async () => {
  const samples = await select(page, "Sample").locator("option:enabled").allTextContents();
  const counts = [];
  for (const sample of samples) {
    await select(page, "Sample").selectOption(sample);
    await parsed();
    assert.equal(
      await page.locator(".transcript").textContent(),
      await page.getByLabel("Model output").inputValue(),
    );
    counts.push((await calls()).length);
  }
  assert.deepEqual(counts, [2, 1, 1, 1, 1, 1, 2, 0, 1]);
});

test("the replay holds what may be a marker, and a link brings back that moment", async () => {
  await paste("Olá<tool_box");
  await page.getByLabel("Position").fill("2");
  await button(page, "Step forward").press("Enter");
  assert.deepEqual(await coloured("content"), ["Olá"]);
  assert.deepEqual(await coloured("held"), ["<tool"]);

  await button(page, "Copy link").click();
  const link = page.url();
  await page.close();
  page = await visit(browser, link);
  await parsed();
  assert.deepEqual(await coloured("held"), ["<tool"]);

  await button(page, "Play").click();
  await button(page, "Replay").waitFor();
  assert.deepEqual(await coloured("content"), ["Olá<tool_box"]);
});

test("model text is never HTML", async () => {
  const html = "<img src=x>";
  await paste(
    `<think>${html}</think>${html}<tool_call>{"name": "f", "arguments": {"a": "${html}"}}</tool_call>`,
  );
  assert.equal(await page.locator(".message-content").textContent(), html);
  assert.equal(await page.locator("main img").count(), 0);
});

test("invalid tools and overlong text get an error", async () => {
  await page.getByRole("textbox", { name: "Tools" }).fill("[{");
  assert.match(await page.getByRole("alert").innerText(), /The tools are not valid/);
  await paste("a ".repeat(30_000));
  assert.match(await page.getByRole("alert").innerText(), /at most 50,000 characters/);
});

test("nothing overflows a phone's width", async () => {
  await page.setViewportSize({ width: 360, height: 700 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
});

test("a dropped plugin parses a format that no built-in knows", async () => {
  await paste('<call>get_weather {"city": "Oslo"}</call>');
  assert.deepEqual(await calls(), []);
  await drop(page, "fresh.wasm", fresh());
  await page.locator(".call-card").waitFor();
  assert.equal(await select(page, "Format").inputValue(), "fresh");
  assert.deepEqual(await calls(), ["get_weather"]);
  assert.match((await coloured("arguments")).join(""), /^\{?"city": "Oslo"\}?$/);
});

test("a looping plugin is stopped, and the page works meanwhile", async () => {
  await paste("");
  await drop(page, "stuck.wasm", rogue("loops-in-open"));
  await page.getByText("Added rogue").waitFor();
  await button(page, "Dismiss").click();
  await page.getByText("Added rogue").waitFor({ state: "detached" });
  assert.match(await page.getByRole("alert").innerText(), /stuck\.wasm was stopped/);

  await select(page, "Sample").selectOption({ index: 1 });
  await parsed();
  assert.deepEqual(await calls(), ["get_weather", "find_trains"]);
});

test("a dropped file that is no component is refused", async () => {
  await drop(page, "notes.txt", Buffer.from("Buy tea."));
  assert.match(
    await page.getByRole("alert").innerText(),
    /notes\.txt.*not a WebAssembly component/,
  );
});

test("without WebGPU, the chat view says so", async () => {
  await button(page, "Chat").click();
  assert.match(await page.getByRole("alert").innerText(), /WebGPU/);
  assert.ok(await button(page, "Load model").isDisabled());
});
