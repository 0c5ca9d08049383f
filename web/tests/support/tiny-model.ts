/** The engine's tiny seeded models, with a tokenizer and a chat template to make them chat models. */

import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { ROOT, scratchFolder } from "./paths.ts";

export const FIXTURES = join(ROOT, "tests/engine/models");
const VOCABULARY_SIZE = 320;
const ADDED_TOKENS = ["<|end|>", "<tool_call>", "</tool_call>"];

/** How a template writes a call, for the built-in parser `hermes` and for the plugin `fresh`. */
export const CALLS = {
  hermes: `<tool_call>\n{"name": "{{ call.name }}", "arguments": {{ call.arguments | tojson }}}\n</tool_call>`,
  fresh: "<call>{{ call.name }} {{ call.arguments | tojson }}</call>",
};

function template(call: string): string {
  return [
    "{% for tool in tools or [] %}{{ tool.function.name }};{% endfor %}",
    "{% for message in messages %}{{ message.role }}: {{ message.content or '' }}",
    "{% for entry in message.tool_calls or [] %}{% set call = entry.function %}",
    `{{ '' if loop.first else '\\n' }}${call}{% endfor %}<|end|>{% endfor %}`,
    "{% if add_generation_prompt %}assistant: {% endif %}",
  ].join("");
}

/** Each ordinary token is a character of its own, so equal text means equal tokens. */
function tokenizer(): object {
  const characters = (first: number, length: number) =>
    Array.from({ length }, (_, index) => String.fromCodePoint(first + index));
  const ascii = ["\n", ...characters(0x20, 95)];
  const ordinary = [
    ...ascii,
    ...characters(0x100, VOCABULARY_SIZE - ascii.length - ADDED_TOKENS.length),
  ];
  const flags = {
    special: false,
    normalized: false,
    single_word: false,
    lstrip: false,
    rstrip: false,
  };
  return {
    version: "1.0",
    added_tokens: ADDED_TOKENS.map((content, index) => ({
      id: ordinary.length + index,
      content,
      ...flags,
    })),
    decoder: { type: "Fuse" },
    model: {
      type: "BPE",
      vocab: Object.fromEntries(ordinary.map((text, id) => [text, id])),
      merges: [],
    },
  };
}

function checkpoint(fixture: string, vocabulary: object, config: object): string {
  const folder = scratchFolder();
  cpSync(join(FIXTURES, fixture), folder, { recursive: true });
  writeFileSync(join(folder, "tokenizer.json"), JSON.stringify(vocabulary));
  writeFileSync(join(folder, "tokenizer_config.json"), JSON.stringify(config));
  return folder;
}

/** Writes a Qwen3 that is told of tools into a new folder. */
export function tinyModel(call: string): string {
  const config = { eos_token: ADDED_TOKENS[0], chat_template: template(call) };
  return checkpoint("qwen3", tokenizer(), config);
}

/** The text of these tokens in a {@link spellingModel}. */
export function spell(ids: number[]): string {
  return String.fromCodePoint(...ids.map((id) => 0x4e00 + id));
}

/** Writes a fixture whose prompt is the message alone, with a character for each token. */
export function spellingModel(fixture: string): string {
  const config = JSON.parse(readFileSync(join(FIXTURES, fixture, "config.json"), "utf8"));
  const entries = Array.from({ length: config.vocab_size }, (_, id) => [spell([id]), id]);
  const model = { type: "BPE", vocab: Object.fromEntries(entries), merges: [] };
  return checkpoint(
    fixture,
    { version: "1.0", added_tokens: [], decoder: { type: "Fuse" }, model },
    { chat_template: "{% for message in messages %}{{ message.content }}{% endfor %}" },
  );
}
