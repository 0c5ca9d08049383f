/** The engine's tiny seeded Qwen3, with a tokenizer and a chat template to make it a chat model. */

import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { ROOT, scratchFolder } from "./paths.ts";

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

/** Writes the checkpoint into a new folder. */
export function tinyModel(call: string): string {
  const folder = scratchFolder();
  cpSync(join(ROOT, "tests/engine/models/qwen3"), folder, { recursive: true });
  const config = { eos_token: ADDED_TOKENS[0], chat_template: template(call) };
  writeFileSync(join(folder, "tokenizer.json"), JSON.stringify(tokenizer()));
  writeFileSync(join(folder, "tokenizer_config.json"), JSON.stringify(config));
  return folder;
}
