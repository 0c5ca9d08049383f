/** Every line of `tests/cases` in Chromium, beside the native host. */

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import {
  type EndReason,
  type Input,
  listParsers,
  type OpenAIDelta,
  type Options,
  type Result,
} from "toolsift";

import { launch, visit } from "./support/browser.js";
import { jsonLines, toolsift } from "./support/native.js";
import { cachedModel, GRANITE, ROOT, setting } from "./support/paths.js";
import { component } from "./support/plugins.js";
import { serve } from "./support/site.js";

interface Case {
  id: string;
  parser: string;
  text?: string;
  chunks?: string[];
  token_ids?: number[];
  tools?: Options["tools"];
  unknown_tools?: Options["unknownTools"];
  reasoning_open?: boolean;
  reasoning_parser?: string;
  options?: object;
  finish?: EndReason;
}

type Answer = Result & { id: string; deltas: OpenAIDelta[][] };

/** Runs in the page, and answers as `toolsift parse --jsonl --deltas` does. */
async function parseInPage(json: string): Promise<string> {
  const { loadParser, toOpenAI } = await import("toolsift");
  const { loadTokenizer } = await import("toolsift/tokenizer");
  const tokenizer = await loadTokenizer(fetch("/granite/tokenizer.json"));
  const answers: Answer[] = [];
  for (const line of JSON.parse(json) as Case[]) {
    const stream = (await loadParser(line.parser)).open({
      tools: line.tools,
      unknownTools: line.unknown_tools,
      reasoningOpen: line.reasoning_open,
      reasoningParser: line.reasoning_parser,
      dialectOptions: line.options,
      tokenizer: line.token_ids && tokenizer,
    });
    const inputs: Input[] = line.token_ids ?? line.chunks ?? [line.text!];
    const pushes = [...inputs.map((input) => stream.push(input)), stream.finish(line.finish)];
    const { result } = pushes.flat().find((delta) => delta.type === "finish")!;
    const deltas = pushes.map((released) => released.flatMap((delta) => toOpenAI(delta) ?? []));
    answers.push({ id: line.id, ...result, deltas });
  }
  return JSON.stringify(answers);
}

/** Call ids that the host makes are random, so only their shape can be compared. */
function comparable(answer: Answer): unknown {
  return JSON.parse(JSON.stringify(answer), function (this: object, key, value) {
    return key === "id" && "function" in this ? value.replace(/[a-z0-9]/gi, "x") : value;
  });
}

function byCharacter({ text, chunks, ...line }: Case): Case {
  return line.token_ids ? line : { ...line, chunks: Array.from(text ?? chunks!.join("")) };
}

const browser = await launch();
after(() => browser.close());

const folder = join(ROOT, "tests/cases");
for (const file of readdirSync(folder).filter((name) => name.endsWith(".jsonl"))) {
  test(`${file} gives the native host's messages and deltas`, async () => {
    const written = jsonLines<Case>(readFileSync(join(folder, file), "utf8"));
    const cases = [...written, ...written.map(byCharacter)];
    const lines = cases.map((line) => JSON.stringify(line)).join("\n");
    const native = jsonLines<Answer>(
      toolsift(["parse", "--jsonl", "--deltas", "--tokenizer", GRANITE], lines),
    );

    const page = await visit(browser, (await serve({ granite: cachedModel(GRANITE) })).url);
    const answers: Answer[] = JSON.parse(await page.evaluate(parseInPage, JSON.stringify(cases)));
    await page.close();

    assert.equal(answers.length, native.length);
    answers.forEach((answer, index) =>
      assert.deepEqual(comparable(answer), comparable(native[index]!)),
    );
  });
}

test("the package is made of the very components that the binary embeds", () => {
  const binary = readFileSync(setting("TOOLSIFT"));
  for (const { name } of listParsers()) {
    assert.ok(binary.includes(component(`toolsift_${name.replaceAll("-", "_")}`)), name);
  }
});
