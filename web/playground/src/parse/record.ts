/** Runs a parser over the text, token by token. */

import { loadParser, type Parser } from "toolsift";
import type { Plugin, PluginParser } from "toolsift/plugin";

import { messageOf } from "../errors.ts";
import { findFormat } from "../formats.ts";
import { withoutEndOfTurn } from "./end-of-turn.ts";
import { optionsOf, type Source } from "./source.ts";
import { toolProblems } from "./tool-problems.ts";
import { Trace } from "./trace.ts";

const MAX_CHARACTERS = 4_000_000;
/** Few enough for a slow plugin to read within its time limit. */
const BATCH_TOKENS = 250;
/** How long the page may go without answering the visitor. */
const BUSY_MILLISECONDS = 40;

/** With no tokenizer at hand, text is cut much as one would: at words, and at each other sign. */
const TOKEN = / ?[\p{L}\p{M}]{1,12}|\d{1,3}|\s{1,8}?(?= ?\S|$)|./gsu;

function findParser(name: string, plugins: readonly Plugin[]): Promise<Parser | PluginParser> {
  return findFormat(name, plugins)?.plugin?.parser(name) ?? loadParser(name);
}

async function fill(
  trace: Trace,
  source: Source,
  plugins: readonly Plugin[],
  signal: AbortSignal,
): Promise<void> {
  const refusal = toolProblems(source.tools).find(({ isFatal }) => isFatal);
  if (refusal) throw new Error(`the tools are not valid. ${refusal.message}`);
  const parser = await findParser(source.parser, plugins);
  const stream = await parser.open({ ...optionsOf(source), spans: true });
  try {
    const output = withoutEndOfTurn(source.text);
    const tokens = output.match(TOKEN) ?? [];
    let rested = performance.now();
    for (let first = 0; first < tokens.length; first += BATCH_TOKENS) {
      const batch = tokens.slice(first, first + BATCH_TOKENS);
      const steps = await stream.pushEach(batch);
      steps.forEach((step, index) => trace.add(batch[index]!.length, step));
      if (performance.now() - rested > BUSY_MILLISECONDS) {
        await new Promise((resume) => setTimeout(resume));
        rested = performance.now();
      }
      signal.throwIfAborted();
    }
    const deltas = await stream.finish(source.finish);
    trace.add(source.text.length - output.length, { deltas, undeliveredBytes: 0 });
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
  const isTooLong = source.text.length > MAX_CHARACTERS;
  const trace = new Trace(isTooLong ? "" : source.text);
  try {
    if (isTooLong)
      throw new Error(
        `the playground reads at most ${MAX_CHARACTERS.toLocaleString("en")} characters`,
      );
    await fill(trace, source, plugins, signal);
  } catch (error) {
    trace.error = messageOf(error);
  }
  return trace;
}
