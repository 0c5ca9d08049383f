/** The parsing API, in Node. */

import assert from "node:assert/strict";
import { test } from "node:test";

import { type Delta, identify, type Input, loadParser, parse } from "toolsift";
import { loadPlugin } from "toolsift/plugin";
import { loadTokenizer } from "toolsift/tokenizer";

import { toolsift } from "./support/native.ts";
import { fresh } from "./support/plugins.ts";

const CALL = '<tool_call>{"name": "find", "arguments": {"q": "tea"}}</tool_call>';
const hermes = await loadParser("hermes");

async function pipe(inputs: Input[], transform: TransformStream<Input, Delta>): Promise<Delta[]> {
  const source = new ReadableStream<Input>({
    start(controller) {
      inputs.forEach((input) => controller.enqueue(input));
      controller.close();
    },
  });
  const deltas: Delta[] = [];
  await source
    .pipeThrough(transform)
    .pipeTo(new WritableStream({ write: (delta) => void deltas.push(delta) }));
  return deltas;
}

test("with no parser named, the format is recognised", async () => {
  const { message, finish_reason } = await parse(`<think>Hm.</think>${CALL}`);
  assert.equal(message.reasoning_content, "Hm.");
  assert.deepEqual(message.tool_calls?.[0]?.function.name, "find");
  assert.equal(finish_reason, "tool_calls");
});

test("a transform stream gives deltas, and then the result", async () => {
  const deltas = await pipe(["Hi.<tool", CALL.slice(5)], hermes.transform());
  const types = [...new Set(deltas.map(({ type }) => type))];
  assert.deepEqual(types, ["content", "call-start", "arguments", "call-end", "finish"]);
});

test("a call that the generator cut off is incomplete", async () => {
  const deltas = await pipe(
    [CALL.slice(0, 50)],
    hermes.transform({}, () => "length"),
  );
  const { result } = deltas.find((delta) => delta.type === "finish")!;
  assert.equal(result.message.tool_calls?.[0]?.incomplete, true);
  assert.equal(result.finish_reason, "length");
});

test("a character split between two pushes stays whole", () => {
  const stream = hermes.open();
  assert.deepEqual(
    "🍵".split("").flatMap((half) => stream.push(half)),
    [{ type: "content", text: "🍵" }],
  );
});

test("streams that are open together keep apart", () => {
  const [thinking, talking] = [hermes.open(), hermes.open()];
  thinking.push("<think>");
  assert.deepEqual(talking.push("a"), [{ type: "content", text: "a" }]);
  assert.deepEqual(thinking.push("b"), [{ type: "reasoning", text: "b" }]);
});

test("with token ids, only the marker's own id is a marker", async () => {
  const file = {
    added_tokens: [{ id: 3, content: "<think>" }],
    model: { vocab: { "<": 0, "think>": 1, a: 2 } },
  };
  const tokenizer = await loadTokenizer(JSON.stringify(file));
  assert.equal(
    hermes.parse(BigInt64Array.of(3n, 2n), { tokenizer }).message.reasoning_content,
    "a",
  );
  assert.equal(hermes.parse([0, 1, 2], { tokenizer }).message.content, "<think>a");
});

test("bad input gets an error that names the cause", async () => {
  await assert.rejects(loadParser("hermez"), /hermez.*hermes/s);
  await assert.rejects(loadTokenizer("{}"), /not a tokenizer\.json/);
  assert.throws(() => hermes.open({ tools: "[{" }), /the tools are not valid/);
  assert.throws(() => hermes.open({ reasoningParser: "nope" }), /nope/);
  assert.throws(() => hermes.parse([1]), /vocabulary|tokenizer/);
  assert.throws(() => hermes.parse(-1), /expected text or token ids/);

  const stream = hermes.open();
  stream.finish();
  assert.throws(() => stream.push("late"), /already ended/);
});

test("end-of-turn ids that the tokenizer's files name are dropped at the end only", async () => {
  const file = {
    added_tokens: [
      { id: 1, content: "<eos>" },
      { id: 2, content: "<eot>" },
    ],
    model: { vocab: { a: 0 } },
  };
  const tokenizer = await loadTokenizer(
    JSON.stringify(file),
    '{"eos_token": "<eos>"}',
    '{"eos_token_id": [2]}',
  );
  assert.equal(hermes.parse([0, 1, 0, 2, 1], { tokenizer }).message.content, "a<eos>a");
});

test("each call has a status, and a diagnostic has its offset in bytes", () => {
  const statuses = {
    complete: CALL,
    mended: CALL.replace('"tea"', '"tea",'),
    cut_off: CALL.slice(0, 50),
    unreadable: CALL.replace('"tea"', '"tea" ???'),
  };
  for (const [status, text] of Object.entries(statuses)) {
    const stream = hermes.open();
    const deltas = [...stream.push(text), ...stream.finish()];
    assert.equal(deltas.find((delta) => delta.type === "call-end")?.status, status);
    assert.equal(hermes.parse(text).message.tool_calls?.[0]?.status, status);
  }
  const text = `茶${statuses.unreadable}`;
  assert.equal(hermes.parse(text).diagnostics[0]?.offset, Buffer.from(text).indexOf("???"));
});

test("the parsers that read an output are named as they are natively, plugins included", async (context) => {
  const kimi =
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.find:0<|tool_call_argument_begin|>{}<|tool_call_end|><|tool_calls_section_end|>";
  assert.equal((await identify(kimi))[0], "kimi_k2");
  for (const output of [kimi, CALL]) {
    const native = JSON.parse(toolsift(["detect", "--json", "--output", "-"], output));
    assert.deepEqual(await identify(output), [native.parser, ...native.also_matched]);
  }
  assert.deepEqual(await identify("Just words."), []);

  const plugin = await loadPlugin(new Uint8Array(fresh()));
  context.after(() => plugin.close());
  assert.deepEqual(await identify("<call>wait {}</call>", { plugins: [plugin] }), ["fresh"]);
  assert.ok(!(await identify(CALL, { plugins: [plugin] })).includes("fresh"));
  await assert.rejects(identify(CALL, { tools: "[{" }), /the tools are not valid/);
});
