/** The parsers that ship with the package. A family is downloaded when one of its parsers is. */

import { families } from "../generated/families.js";
import { type Start, starter } from "./component.js";
import { Parsers, startCore } from "./core.js";
import { compile, mapValues, once } from "./files.js";
import { Parser } from "./parser.js";
import { Runner } from "./runner.js";
import type { Description, Dialect, Input, Options, Result } from "./types.js";

const loadCore = once(async () => {
  await startCore(await compile(new URL("../generated/parse_bg.wasm", import.meta.url)));
});

const builtins = families.map(({ description, load }) => ({
  description,
  load: once(async () => {
    const compiling = load().then(async ({ instantiate, modules }) =>
      starter(instantiate, await mapValues(modules, compile)),
    );
    const [start] = await Promise.all([compiling, loadCore()]);
    return catalog([description], start);
  }),
}));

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
