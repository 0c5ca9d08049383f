/** Runs a parser over the text once, and records every step for the replay. */

import { type Delta, loadParser, type Parser } from "toolsift";
import type { Plugin, PluginParser } from "toolsift/plugin";

import { messageOf } from "../errors.js";
import type { Source } from "./source.js";

const MAX_CHARACTERS = 50_000;

/** With no tokenizer at hand, text is cut much as one would: at words, and at each other sign. */
const TOKEN = / ?[\p{L}\p{M}]{1,12}|\d{1,3}|\s{1,8}?(?= ?\S|$)|./gsu;

export interface Step {
  /** Absent in the step that ends the stream. */
  token?: string;
  deltas: Delta[];
  /** The end of the input that no delta has accounted for yet. */
  held: string;
}

export interface Trace {
  steps: Step[];
  /** Why the steps end early. */
  error?: string;
}

async function findParser(
  name: string,
  plugins: readonly Plugin[],
): Promise<Parser | PluginParser> {
  const plugin = plugins.find(({ description }) =>
    description.dialects.some((dialect) => dialect.name === name),
  );
  return plugin ? plugin.parser(name) : loadParser(name);
}

function readOptions(json: string): object | undefined {
  try {
    return json.trim() ? JSON.parse(json) : undefined;
  } catch (error) {
    throw new Error(`the options are not valid: ${messageOf(error)}`, { cause: error });
  }
}

async function* run(source: Source, plugins: readonly Plugin[]): AsyncGenerator<Step> {
  if (source.text.length > MAX_CHARACTERS) {
    throw new Error(
      `the playground replays at most ${MAX_CHARACTERS.toLocaleString("en")} characters`,
    );
  }
  const parser = await findParser(source.parser, plugins);
  const stream = await parser.open({
    tools: source.tools.trim() || undefined,
    dialectOptions: readOptions(source.options),
    reasoningOpen: source.reasoningOpen,
    spans: true,
  });
  try {
    for (const [token] of source.text.matchAll(TOKEN)) {
      yield { token, deltas: await stream.push(token), held: await stream.undelivered() };
    }
    yield { deltas: await stream.finish(source.cutOff ? "length" : "stop"), held: "" };
  } finally {
    stream.close();
  }
}

/** It never rejects. Once `signal` aborts, the trace is of no use. */
export async function record(
  source: Source,
  plugins: readonly Plugin[],
  signal: AbortSignal,
): Promise<Trace> {
  const steps: Step[] = [];
  try {
    for await (const step of run(source, plugins)) {
      signal.throwIfAborted();
      steps.push(step);
    }
    return { steps };
  } catch (error) {
    return { steps, error: messageOf(error) };
  }
}
