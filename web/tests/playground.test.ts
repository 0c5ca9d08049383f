/** The built playground under a sub-path, in a browser with no WebGPU. */

import assert from "node:assert/strict";
import { after, afterEach, beforeEach, test } from "node:test";

import type { Page } from "playwright-core";

import { launch, visit } from "./support/browser.ts";
import {
  button,
  calls,
  coloured,
  drop,
  parsed,
  paste,
  pasteLong,
  select,
} from "./support/playground.ts";
import { fresh, rogue } from "./support/plugins.ts";
import { serve } from "./support/site.ts";

const [browser, site] = await Promise.all([launch(), serve()]);
after(() => browser.close());

let page: Page;
beforeEach(async () => {
  page = await visit(browser, site.playground);
  await parsed(page);
});
afterEach(() => page.close());

test("every sample parses, and its transcript is its text", async () => {
  const samples = await select(page, "Sample").locator("optgroup option").allTextContents();
  const counts = [];
  for (const sample of samples) {
    await select(page, "Sample").selectOption(sample);
    await parsed(page);
    assert.equal(
      await page.locator(".transcript").textContent(),
      await page.getByLabel("Model output").inputValue(),
    );
    counts.push((await calls(page)).length);
  }
  assert.deepEqual(counts, [2, 1, 1, 1, 1, 1, 2, 0, 1, 1, 1]);
});

test("the replay holds what may be a marker, and a link brings back that moment", async () => {
  await paste(page, "Olá<tool_box");
  await page.getByLabel("Position").fill("2");
  await button(page, "Step forward").press("Enter");
  assert.deepEqual(await coloured(page, "content"), ["Olá"]);
  assert.deepEqual(await coloured(page, "held"), ["<tool"]);

  await button(page, "Copy link").click();
  await page.waitForURL(/#z=/);
  const link = page.url();
  await page.close();
  page = await visit(browser, link);
  await parsed(page);
  assert.deepEqual(await coloured(page, "held"), ["<tool"]);

  await button(page, "Play").click();
  await button(page, "Replay").waitFor();
  assert.deepEqual(await coloured(page, "content"), ["Olá<tool_box"]);
});

test("model text is never HTML", async () => {
  const html = "<img src=x>";
  await paste(
    page,
    `<think>${html}</think>${html}<tool_call>{"name": "f", "arguments": {"a": "${html}"}}</tool_call>`,
  );
  assert.equal(await page.locator(".message-content").textContent(), html);
  assert.equal(await page.locator("main img").count(), 0);
});

test("invalid tools and overlong text get an error", async () => {
  await page.getByRole("textbox", { name: "Tools" }).fill("[{");
  assert.match(await page.getByRole("alert").innerText(), /The tools are not valid/);
  await drop(
    page,
    "long.jsonl",
    Buffer.from(JSON.stringify({ text: `${"a".repeat(99)}\n`.repeat(40_001) })),
  );
  await page
    .getByRole("alert")
    .filter({ hasText: /at most 4,000,000 characters/ })
    .waitFor();
});

for (const width of [320, 360]) {
  test(`on a phone ${width} px wide, the result is on the first screen and nothing overlaps`, async () => {
    await page.setViewportSize({ width, height: 568 });
    const top = (await page.locator(".result-panel .message").boundingBox())!.y;
    assert.ok(top + 60 < 568, `the message starts at ${top}`);
    for (const view of ["Parse", "Chat"]) {
      await button(page, view).click();
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
      assert.deepEqual(await page.evaluate(overlaps), []);
    }
  });
}

/** Runs in the page. It names the controls and headings that are cut or lie on another. */
function overlaps(): string[] {
  const all = [
    ...document.querySelectorAll("h1, h2, button, input, select, textarea, header small"),
  ];
  const shown = all.filter((element) => element.checkVisibility());
  const meet = (one: DOMRect, other: DOMRect) =>
    one.left + 1 < other.right &&
    other.left + 1 < one.right &&
    one.top + 1 < other.bottom &&
    other.top + 1 < one.bottom;
  return shown
    .filter(
      (element) =>
        (element.matches("h1, h2, button") && element.scrollWidth > element.clientWidth) ||
        shown.some(
          (other) =>
            other !== element &&
            meet(element.getBoundingClientRect(), other.getBoundingClientRect()),
        ),
    )
    .map((element) => element.outerHTML.slice(0, 100));
}

test("a dropped plugin parses a format that no built-in knows", async () => {
  await paste(page, '<call>get_weather {"city": "Oslo"}</call>');
  assert.deepEqual(await calls(page), []);
  await drop(page, "fresh.wasm", fresh());
  await page.locator(".call-card").waitFor();
  assert.equal(await select(page, "Format").inputValue(), "fresh");
  assert.deepEqual(await calls(page), ["get_weather"]);
  assert.match((await coloured(page, "arguments")).join(""), /^\{?"city": "Oslo"\}?$/);
});

test("a looping plugin is stopped, and the page works meanwhile", async () => {
  await paste(page, "");
  await drop(page, "stuck.wasm", rogue("loops-in-open"));
  await page.getByText("Added rogue").waitFor();
  await button(page, "Dismiss").click();
  await page.getByText("Added rogue").waitFor({ state: "detached" });
  assert.match(await page.getByRole("alert").innerText(), /stuck\.wasm was stopped/);

  await select(page, "Sample").selectOption({ index: 1 });
  await parsed(page);
  assert.deepEqual(await calls(page), ["get_weather", "find_trains"]);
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
  assert.match(await page.getByRole("alert").innerText(), /WebGPU.*(Turn on|Use a current)/);
  assert.ok(await button(page, "Load model").isDisabled());
});

test("a plugin that gives no spans is coloured by channel", async () => {
  await paste(page, "Hello there");
  await drop(page, "rogue.wasm", rogue());
  await page.getByText("1:Hello;").first().waitFor();
  assert.deepEqual(await coloured(page, "content"), ["Hello there"]);
});

test("a link that needs a plugin says which, and works once it is added", async () => {
  await drop(page, "fresh.wasm", fresh());
  await page.getByText("Added fresh").waitFor();
  await paste(page, "<call>wait {}</call>");
  await button(page, "Copy link").click();
  await page.waitForURL(/#z=/);
  await page.reload();
  assert.match(await page.getByRole("alert").innerText(), /needs the plugin fresh\.wasm/);
  await drop(page, "fresh.wasm", fresh());
  await page.locator(".call-card").waitFor();
  assert.deepEqual(await calls(page), ["wait"]);
});

test("a link is compressed, and a damaged one says so", async () => {
  const text = "The same words again. ".repeat(2000);
  await paste(page, text);
  await button(page, "Copy link").click();
  await page.waitForURL(/#z=/);
  const link = page.url();
  assert.ok(link.length < 1000, `${link.length} characters`);
  await page.close();
  page = await visit(browser, link);
  assert.equal(await page.getByLabel("Model output").inputValue(), text);
  await page.goto(link.slice(0, -20));
  assert.match(await page.getByRole("alert").innerText(), /damaged or cut short/);
});

test("a 1 MB output parses, and the view follows its replay", async () => {
  const prose = "Olá, it rains in Porto, so we pack an umbrella and take the train.\n".repeat(8000);
  const call = JSON.stringify({ name: "write_file", arguments: { content: prose } });
  const text = `${prose}<tool_call>${call}</tool_call>`;
  await pasteLong(page, text);
  assert.deepEqual(await calls(page), ["write_file"]);
  assert.ok((await page.locator(".transcript").textContent()) === text);

  await page.getByLabel("Position").fill("100000");
  await select(page, "Speed").selectOption("10000");
  await button(page, "Play").click();
  await page.waitForFunction(
    () => document.querySelector<HTMLInputElement>("[type=range]")!.valueAsNumber > 120_000,
  );
  await button(page, "Pause").click();
  const [box, cursor] = await page.evaluate(() =>
    [".transcript", ".cursor"].map((selector) =>
      document.querySelector(selector)!.getBoundingClientRect().toJSON(),
    ),
  );
  assert.ok(box.top <= cursor.top && cursor.bottom <= box.bottom);
});

test("the replay keeps to the chosen speed however seldom the page is drawn", async () => {
  await page.clock.install();
  await page.clock.pauseAt(Date.now() + 3_600_000);
  await button(page, "Replay").click();
  await page.clock.fastForward(2000);
  assert.equal(await page.getByLabel("Position").inputValue(), "50");
});
