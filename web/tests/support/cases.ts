/** Runs case lines in a browser, beside the native host. */

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";

import type { EndReason, Input, OpenAIDelta, Options, Result } from "toolsift";

import type { RunInPage } from "./browser.ts";
import { jsonLines, toolsift } from "./native.ts";
import { cachedModel, GRANITE } from "./paths.ts";
import { serve } from "./site.ts";

export interface Case {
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
  expect: {
    reasoning: string;
    content: string;
    tool_calls: { name: string; arguments?: object }[];
  };
}

export type Answer = Result & { id: string; deltas: OpenAIDelta[][] };

/** Runs in the page, and answers as `toolsift parse --jsonl --deltas` does. */
async function parseInPage(json: string): Promise<string> {
  const { cases, pluginUrl }: { cases: Case[]; pluginUrl?: string } = JSON.parse(json);
  const { loadParser, toOpenAI } = await import("toolsift");
  const { loadTokenizer } = await import("toolsift/tokenizer");
  const { loadPlugin } = await import("toolsift/plugin");
  const [file, ...configs] = ["tokenizer", "tokenizer_config", "generation_config"].map((name) =>
    fetch(`/granite/${name}.json`),
  );
  const tokenizer = await loadTokenizer(file!, ...configs);
  const plugin = pluginUrl ? await loadPlugin(await (await fetch(pluginUrl)).blob()) : undefined;
  const answers: Answer[] = [];
  for (const line of cases) {
    const parser = await (plugin?.parser(line.parser) ?? loadParser(line.parser));
    const stream = await parser.open({
      tools: line.tools,
      unknownTools: line.unknown_tools,
      reasoningOpen: line.reasoning_open,
      reasoningParser: line.reasoning_parser,
      dialectOptions: line.options,
      tokenizer: line.token_ids && tokenizer,
    });
    const inputs: Input[] = line.token_ids ?? line.chunks ?? [line.text!];
    const steps = await stream.pushEach(inputs);
    const pushes = [...steps.map((step) => step.deltas), await stream.finish(line.finish)];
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

export function byCharacter({ text, chunks, ...line }: Case): Case {
  return line.token_ids ? line : { ...line, chunks: Array.from(text ?? chunks!.join("")) };
}

/** The cases in each file of `folder`. */
export function caseFiles(folder: string): [string, Case[]][] {
  const names = readdirSync(folder).filter((name) => name.endsWith(".jsonl"));
  return names.map((name) => [name, jsonLines(readFileSync(join(folder, name), "utf8"))]);
}

/**
 * Checks that both hosts give the same messages and deltas, and returns them. `plugin` is a file, alone
 * in its folder, whose parsers are used in place of the built-in ones.
 */
export async function assertHostsAgree(
  runInPage: RunInPage,
  cases: Case[],
  plugin?: string,
): Promise<Answer[]> {
  const lines = cases.map((line) => JSON.stringify(line)).join("\n");
  const flags = plugin ? ["--plugins", dirname(plugin), "--allow-override"] : [];
  const native = jsonLines<Answer>(
    toolsift(["parse", "--jsonl", "--deltas", "--tokenizer", GRANITE, ...flags], lines),
  );

  const site = await serve({
    granite: cachedModel(GRANITE),
    ...(plugin && { plugin: dirname(plugin) }),
  });
  const input = JSON.stringify({ cases, pluginUrl: plugin && `/plugin/${basename(plugin)}` });
  const answers: Answer[] = JSON.parse(await runInPage(site.url, parseInPage, input));

  assert.equal(answers.length, native.length);
  answers.forEach((answer, index) =>
    assert.deepEqual(comparable(answer), comparable(native[index]!)),
  );
  return answers;
}
