/** Every architecture, at each precision, in Chromium. */

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import type { ChatRequest } from "toolsift/chat";

import { launch, visit } from "../support/browser.ts";
import { nativeAnswer } from "../support/native.ts";
import { serve } from "../support/site.ts";
import { FIXTURES, spell, spellingModel } from "../support/tiny-model.ts";

const models = Object.fromEntries(readdirSync(FIXTURES).map((name) => [name, spellingModel(name)]));
const [browser, site] = await Promise.all([launch({ webGpu: true }), serve(models)]);
after(() => browser.close());

async function browserAnswer(name: string, precision: "full" | "int8", request: ChatRequest) {
  const page = await visit(browser, site.url);
  const answer = await page.evaluate(
    async (job) => {
      const model = await (await import("toolsift/chat")).loadModel(`/${job.name}`, job.options);
      return model.chat.completions.create({ ...job.request, stream: false });
    },
    { name, options: { precision }, request },
  );
  await page.close();
  return answer.choices[0].message.content;
}

for (const [name, folder] of Object.entries(models)) {
  const { prompt, greedy } = JSON.parse(readFileSync(join(folder, "expected.json"), "utf8"));
  const request: ChatRequest = {
    messages: [{ role: "user", content: spell(prompt) }],
    max_tokens: greedy.length,
    temperature: 0,
  };

  test(`${name} at full precision gives transformers' tokens`, async () => {
    assert.equal(await browserAnswer(name, "full", request), spell(greedy));
  });

  test(`${name} at int8 gives the CPU's tokens`, async () => {
    const flags = ["--model", folder, "--device", "cpu", "--precision", "int8"];
    const native = (await nativeAnswer(flags, request)).choices[0].message.content;
    assert.equal(native?.length, greedy.length);
    assert.equal(await browserAnswer(name, "int8", request), native);
  });
}
