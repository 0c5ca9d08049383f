/** The parsers that ship with the package. A family is downloaded when one of its parsers is. */

import { families } from "../generated/families.js";
import { BuiltinGuest } from "./builtin-module.ts";
import type { Start } from "./component.ts";
import { Parsers, startCore } from "./core.ts";
import { compile, once } from "./files.ts";
import { Parser } from "./parser.ts";
import type { Plugin } from "./plugin/index.ts";
import { Runner } from "./runner.ts";
import type { Description, Dialect, Input, Options, Result } from "./types.ts";

const loadCore = once(async () => {
  await startCore(await compile(new URL("../generated/parse_bg.wasm", import.meta.url)));
});

const builtins = families.map(({ description, url }) => {
  const loadModule = once(async (): Promise<Start> => {
    const module = await compile(url);
    return () => new BuiltinGuest(module);
  });
  const load = once(async () => {
    const [start] = await Promise.all([loadModule(), loadCore()]);
    return catalog([description], start);
  });
  return { description, loadModule, load };
});

/** The description of each built-in component. Nothing is downloaded for it. */
export function listParsers(): Description[] {
  return structuredClone(builtins.map(({ description }) => description));
}

/** Loads the parser of this name or alias, in any letter case. An error suggests the nearest. */
export async function loadParser(name: string = "auto"): Promise<Parser> {
  for (const { description, load } of builtins) {
    const dialect = findDialect(description, name);
    if (dialect) return new Parser(await load(), dialect);
  }
  await loadCore();
  // The stream core words the error, as it does natively.
  const all = catalog(listParsers());
  try {
    return await loadParser(all.resolve(name));
  } finally {
    all.free();
  }
}

/** Parses a whole generation that the model ended itself. The default parser is `auto`. */
export async function parse(
  input: Input,
  { parser, ...options }: Options & { parser?: string } = {},
): Promise<Result> {
  return (await loadParser(parser)).parse(input, options);
}

/**
 * Names the parsers that read `output` best, as `toolsift detect --output` does: the built-in ones,
 * then those of `plugins`, then fallbacks such as `auto`. The list is empty if none finds any markup.
 * It downloads every family.
 */
export async function identify(
  output: string,
  { plugins = [], ...options }: Omit<Options, "tokenizer"> & { plugins?: readonly Plugin[] } = {},
): Promise<string[]> {
  if (typeof output !== "string") throw new TypeError("the output to identify must be text");
  const { identifyAmong } = await import("./identify.ts");
  return identifyAmong(builtins, plugins, output, options);
}

function findDialect({ dialects }: Description, wanted: string): Dialect | undefined {
  const matches = (name: string) => name.toLowerCase() === wanted.toLowerCase();
  return dialects.find(({ name, aliases }) => matches(name) || aliases.some(matches));
}

/** Without `start`, the parsers can be named but not opened. */
function catalog(descriptions: Description[], start?: Start): Parsers {
  const parsers = new Parsers();
  for (const description of descriptions) {
    parsers.add(start && new Runner(start, { reuse: true }), description);
  }
  return parsers;
}
