/** Has the default model's real weights make a tool call in the playground's chat view. */

import assert from "node:assert/strict";

import { TOOLS } from "../playground/src/chat/tools.ts";
import { launch, visit } from "./support/browser.ts";
import { nativeAnswer } from "./support/native.ts";
import { cachedModel, GRANITE } from "./support/paths.ts";
import { loadModel, offerTools, send } from "./support/playground.ts";
import { serve } from "./support/site.ts";

const QUESTION = "What is 1234 * 5678?";
const calculator = TOOLS.find(({ label }) => label === "Calculator")!;

// This also downloads the model.
const native = await nativeAnswer(["--model", GRANITE], {
  messages: [{ role: "user", content: QUESTION }],
  tools: [{ type: "function", function: calculator.definition }],
});
const expected = native.choices[0].message.tool_calls![0]!.function;
console.log(
  `Natively: ${expected.name} ${expected.arguments}, after ${native.usage.prompt_tokens} tokens of prompt`,
);

const [browser, site] = await Promise.all([
  launch({ webGpu: true }),
  serve({ granite: cachedModel(GRANITE) }),
]);
const page = await visit(browser, site.playground);
page.setDefaultTimeout(0);
const began = Date.now();
const report = (news: string) =>
  console.log(`${Math.round((Date.now() - began) / 1000)} s: ${news}`);

await loadModel(page, "/granite");
report(`loaded, ${await page.locator(".model-facts small").innerText()}`);

await offerTools(page, [calculator.label]);
await send(page, QUESTION);
const answer = page.locator('.answer[aria-busy="false"]').first();
report((await answer.innerText()).replaceAll(/\n+/g, " | "));

const name = await answer.locator(".call-head strong").innerText({ timeout: 5000 });
const values = JSON.parse(await answer.locator(".call-arguments").innerText());
assert.deepEqual([name, values], [expected.name, JSON.parse(expected.arguments)]);
assert.deepEqual(JSON.parse(await answer.locator(".call-result").innerText()), {
  result: 7_006_652,
});
await browser.close();
