/** A visitor brings their own model's output to the playground. */

import assert from "node:assert/strict";
import { after, afterEach, beforeEach, test } from "node:test";

import type { Locator, Page } from "playwright-core";

import { launch, visit } from "./support/browser.ts";
import { toolsift } from "./support/native.ts";
import {
  button,
  calls,
  coloured,
  drop,
  parsed,
  paste,
  pasteLong,
  region,
  select,
} from "./support/playground.ts";
import { serve } from "./support/site.ts";

const CALL = '<tool_call>{"name": "find", "arguments": {"q": "tea"}}</tool_call>';
const TOOLS = '[{"name": "find"}]';

const [browser, site] = await Promise.all([launch(), serve()]);
after(() => browser.close());

let page: Page;
beforeEach(async () => {
  page = await visit(browser, site.playground);
  await parsed(page);
});
afterEach(() => page.close());

const output = () => page.getByLabel("Model output");
const tools = () => page.getByRole("textbox", { name: "Tools" });
const format = () => select(page, "Format");
const formats = () => page.getByRole("listbox", { name: "Formats" }).locator("strong");

async function choose(list: Locator, label: string): Promise<void> {
  await list.selectOption({ label });
  await parsed(page);
}

test("the page names the parser that reads a paste, and selects it", async () => {
  const outputs = {
    kimi_k2:
      '<|tool_calls_section_begin|><|tool_call_begin|>functions.find:0<|tool_call_argument_begin|>{"q": "tea"}<|tool_call_end|><|tool_calls_section_end|>',
    openai:
      '<|channel|>commentary to=functions.find <|constrain|>json<|message|>{"q": "tea"}<|call|>',
    minimax_m2:
      '<minimax:tool_call>\n<invoke name="find">\n<parameter name="q">tea</parameter>\n</invoke>\n</minimax:tool_call>[e~[',
    deepseek_v3:
      '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>find\n```json\n{"q": "tea"}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜><｜end▁of▁sentence｜>',
  };
  for (const [parser, text] of Object.entries(outputs)) {
    await paste(page, text);
    assert.equal(await format().inputValue(), parser);
    assert.match(
      await region(page, "Input").innerText(),
      new RegExp(`${parser} reads this output`),
    );
    assert.deepEqual(await calls(page), ["find"]);
    assert.deepEqual(await coloured(page, "content"), []);
  }
});

test("a format that the visitor picks stays, and a better one is offered", async () => {
  await paste(page, CALL);
  await format().fill("kimi_k2");
  await format().press("Enter");
  await parsed(page);
  assert.deepEqual(await calls(page), []);
  await button(page, "Use hermes").click();
  await parsed(page);
  assert.deepEqual(await calls(page), ["find"]);
});

test("formats are found by model, alias and name, and every sample shows its own", async () => {
  for (const [query, first] of [
    ["gpt oss", "openai"],
    ["HARMONY", "openai"],
    ["qwq", "hermes"],
    ["glm47", "glm47"],
  ]) {
    await format().fill(query!);
    assert.equal(await formats().first().innerText(), first);
  }
  await formats().first().click();
  assert.equal(await format().inputValue(), "glm47");
  await choose(select(page, "Sample"), "gpt-oss: channels");
  assert.equal(await format().inputValue(), "openai");
});

test("a lone closer suggests open reasoning, and an end-of-turn token is one", async () => {
  await paste(page, "Tea, then.</think>Green.<|im_end|>\n");
  await button(page, "Treat as reasoning").click();
  await parsed(page);
  assert.equal(await page.locator(".message-reasoning p").textContent(), "Tea, then.");
  assert.equal(await page.locator(".message-content").textContent(), "Green.");
  assert.equal(await button(page, "Treat as reasoning").count(), 0);
});

test("a broken call is marked where it broke, in view, and is not called length", async () => {
  const before = `${"Chá 茶 🍵\n".repeat(400)}<tool_call>{"name": "find", "arguments": {"q": "tea" `;
  await pasteLong(page, `${before}???}}</tool_call>${"\nMore.".repeat(400)}`);
  const mark = page.locator(".transcript mark.unreadable");
  assert.match((await mark.getAttribute("data-note"))!, /expected/);
  const place = await mark.evaluate((element) => {
    const box = element.closest("pre")!;
    const range = new Range();
    range.setStart(box, 0);
    range.setEndBefore(element);
    const [outer, inner] = [box.getBoundingClientRect(), element.getBoundingClientRect()];
    return {
      before: range.toString(),
      isInView: outer.top <= inner.top && inner.bottom <= outer.bottom,
    };
  });
  assert.deepEqual(place, { before, isInView: true });
  assert.ok(await button(page, "Line 401").isVisible());
  assert.match(await page.locator(".call-head").innerText(), /Unreadable: must not be run/);
  assert.doesNotMatch(await page.locator(".replay").innerText(), /length/);
});

test("a mend does not look like a failure", async () => {
  await choose(select(page, "Sample"), "A slip that is mended");
  assert.equal(await page.locator(".call-head small").innerText(), "Mended");
  assert.deepEqual(
    await page.locator("mark").evaluateAll((marks) => marks.map((mark) => mark.className)),
    ["mended"],
  );
  assert.equal(await page.getByRole("alert").count(), 0);
});

test("text and tools survive a reload and a sample, whose settings do not linger", async () => {
  await choose(select(page, "Sample"), "GLM: values typed by the schema");
  await paste(page, CALL);
  assert.equal(await tools().inputValue(), "");
  assert.ok(!(await page.getByLabel("The prompt ended inside reasoning").isChecked()));
  assert.match(await region(page, "Request").innerText(), /bare JSON or Python stay content/);
  await tools().fill(TOOLS);

  await choose(select(page, "Sample"), "A call that was cut off");
  await output().press("x");
  await page.reload();
  await choose(select(page, "Sample"), "Your own text");
  assert.deepEqual([await output().inputValue(), await tools().inputValue()], [CALL, TOOLS]);
  assert.equal(await select(page, "Generation stopped").inputValue(), "stop");
});

test("an edit during a replay, or after a link was made, is kept", async () => {
  await paste(page, "One two three. ".repeat(200));
  await button(page, "Copy link").click();
  await page.waitForURL(/#z=/);
  await select(page, "Speed").selectOption("100");
  await button(page, "Replay").click();
  await output().press("Control+End");
  await output().pressSequentially("Four five.");
  await page.reload();
  assert.match(await output().inputValue(), /three\. Four five\.$/);
});

test("a misplaced or misspelt schema is pointed out, with its tool and line", async () => {
  const schema = '{"type": "object", "properties": {}}';
  await tools().fill(
    [
      `[{"name": "right", "parameters": ${schema}},`,
      '{"type": "function", "function": {"name": "beside"},',
      `"parameters": ${schema}},`,
      `{"name": "typo", "paramters": ${schema}},`,
      '{"name": "flat", "parameters": {"q": {"type": "string"}}},',
      '{"name": "text", "parameters": "{}"',
      "}]",
    ].join("\n"),
  );
  await parsed(page);
  const [beside, typo, flat, ...rest] = await region(page, "Request")
    .getByRole("status")
    .allInnerTexts();
  assert.match(beside!, /^Line 3: the tool `beside` has `parameters` beside `function`/);
  assert.match(typo!, /^Line 4: the tool `typo` has `paramters`/);
  assert.match(flat!, /^Line 5: the tool `flat` .* under `properties`/);
  assert.deepEqual(rest, []);
  assert.match(await page.getByRole("alert").innerText(), /Line 6: the tool `text`/);
});

test("a file of turns opens, and says which lines do not", async () => {
  const lines = [
    { id: "first", parser: "qwen", chunks: ["Hm.</th", "ink>Hi."], reasoning_open: true },
    { token_ids: [1, 2] },
    { record: 2, text: "From a later version." },
    {
      record: 1,
      options: null,
      reasoning_parser: null,
      prompt: "Find tea.",
      text: CALL.slice(0, 50),
      tools: JSON.parse(TOOLS),
      finish: "length",
    },
  ];
  await drop(
    page,
    "Turns.JSONL",
    Buffer.from(`\uFEFF${lines.map((line) => JSON.stringify(line)).join("\r\n")}\r\n`),
  );
  await page.getByText("Line 2 cannot be opened. It has only token ids").waitFor();
  assert.ok(await page.getByText("In all, 2 lines are left out").isVisible());
  await parsed(page);
  assert.match(await page.locator(".call-head").innerText(), /Cut off/);
  await choose(select(page, "Sample"), "Line 1: first");
  assert.equal(await format().inputValue(), "hermes");
  assert.deepEqual(await coloured(page, "reasoning"), ["Hm."]);
});

test("any state is exported as a case that the command line replays and the page opens", async () => {
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await choose(select(page, "Sample"), "GLM: values typed by the schema");
  await button(page, "Copy case").click();
  await button(page, "Copied").waitFor();
  const line = await page.evaluate(() => navigator.clipboard.readText());
  const call = { name: "get_weather", arguments: { city: "Kyoto", days: 5 } };
  assert.deepEqual(JSON.parse(line).expect, {
    reasoning: "The days must be a number.",
    content: "",
    tool_calls: [call],
  });
  const { message } = JSON.parse(toolsift(["parse", "--jsonl"], line));
  assert.equal(message.reasoning_content, "The days must be a number.");
  assert.deepEqual(JSON.parse(message.tool_calls[0].function.arguments), call.arguments);

  await choose(select(page, "Sample"), "Your own text");
  await paste(page, line);
  assert.equal(await format().inputValue(), "glm47");
  assert.deepEqual(await calls(page), ["get_weather"]);
});
