/** `toolsift/chat` on WebGPU, with a tiny seeded model. */

import assert from "node:assert/strict";
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import type { ChatCompletion, ChatRequest, Progress } from "toolsift/chat";

import { launch, visit } from "./support/browser.ts";
import { rogue } from "./support/plugins.ts";
import { serve } from "./support/site.ts";
import { CALLS, tinyModel } from "./support/tiny-model.ts";

const tiny = tinyModel(CALLS.hermes);
const [browser, site] = await Promise.all([launch({ webGpu: true }), serve({ tiny })]);
after(() => browser.close());

const page = await visit(browser, site.url);
const model = await page.evaluateHandle(async () =>
  (await import("toolsift/chat")).loadModel("/tiny"),
);

const SHORT: ChatRequest = { messages: [{ role: "user", content: "Go on." }], max_tokens: 8 };

function complete(change: Partial<ChatRequest>): Promise<ChatCompletion> {
  const request = { ...SHORT, ...change, stream: false } as const;
  return model.evaluate((loaded, body) => loaded.chat.completions.create(body), request);
}

test("a stream adds up to the whole answer", async () => {
  const streamed = await model.evaluate(async (loaded, request) => {
    let text = "";
    for await (const { choices } of await loaded.chat.completions.create({
      ...request,
      stream: true,
    })) {
      text += choices[0]?.delta.content ?? "";
    }
    return text;
  }, SHORT);
  assert.equal(streamed, (await complete({})).choices[0].message.content);
});

test("a required, strict call fits its schema, though the weights are random", async () => {
  const properties = { unit: { enum: ["km", "mi"] }, exact: { type: "boolean" } };
  const parameters = {
    type: "object",
    properties,
    required: ["unit", "exact"],
    additionalProperties: false,
  };
  const { choices } = await complete({
    tools: [{ type: "function", function: { name: "measure", parameters, strict: true } }],
    tool_choice: "required",
    parallel_tool_calls: false,
    max_tokens: 200,
  });
  assert.equal(choices[0].finish_reason, "tool_calls");
  const call = choices[0].message.tool_calls![0]!.function;
  assert.equal(call.name, "measure");
  assert.match(
    JSON.stringify(JSON.parse(call.arguments)),
    /^{"unit":"(km|mi)","exact":(true|false)}$/,
  );
});

test("an abort ends the stream, and the model goes on serving", async () => {
  const aborting = model.evaluate(async (loaded, request) => {
    const stop = new AbortController();
    const endless = { ...request, max_tokens: 8000, stream: true } as const;
    for await (const { choices } of await loaded.chat.completions.create(endless, stop)) {
      if (choices[0]?.delta.content) stop.abort(new Error("enough"));
    }
  }, SHORT);
  await assert.rejects(aborting, /enough/);
  assert.equal((await complete({})).usage.completion_tokens, 8);
});

test("a refused request has OpenAI's code", async () => {
  const code = await model.evaluate((loaded) => {
    const messages = [{ role: "user", content: "a".repeat(loaded.info.contextLength) }] as const;
    return loaded.chat.completions.create({ messages }).catch((error) => error.code);
  });
  assert.equal(code, "context_length_exceeded");
  await assert.rejects(complete({ tool_call_parser: "hermez" }), /hermez.*hermes/s);
});

test("a second load reports its progress and downloads nothing of the model", async () => {
  const earlier = site.downloads.length;
  const last = await page.evaluate(async () => {
    const reports: Progress[] = [];
    const { loadModel } = await import("toolsift/chat");
    (await loadModel("/tiny", { onProgress: (progress) => reports.push(progress) })).close();
    return reports.at(-1);
  });
  const { size } = statSync(join(tiny, "model.safetensors"));
  assert.deepEqual(last, { file: "model.safetensors", loaded: size, total: size });
  assert.deepEqual(
    site.downloads.slice(earlier).filter((path) => path.startsWith("/tiny")),
    [],
  );
});

test("a faulty plugin fails its own request only", async () => {
  writeFileSync(join(tiny, "rogue.wasm"), rogue());
  await model.evaluate(async (loaded) => {
    const { loadPlugin } = await import("toolsift/plugin");
    await loaded.setPlugins([await loadPlugin(await (await fetch("/tiny/rogue.wasm")).blob())]);
  });
  await assert.rejects(
    complete({ tool_call_parser: "rogue" }),
    /`rogue`.* failed: it chose added token/,
  );
  assert.equal((await complete({})).usage.completion_tokens, 8);
});
