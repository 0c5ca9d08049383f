/** Finds the parsers that read an output. `builtins.ts` imports it when it is first used. */

import { best, candidates } from "./candidates.ts";
import type { Start } from "./component.ts";
import { loadExtras } from "./extras.ts";
import type { Plugin } from "./plugin/index.ts";
import { Runner } from "./runner.ts";
import type { Description, Options } from "./types.ts";

interface Family {
  description: Description;
  loadModule(): Promise<Start>;
}

export async function identifyAmong(
  families: Family[],
  plugins: readonly Plugin[],
  output: string,
  options: Options,
): Promise<string[]> {
  const ofFamily = async ({ description, loadModule }: Family) => {
    const [start] = await Promise.all([loadModule(), loadExtras()]);
    return candidates({ runner: new Runner(start, { reuse: true }), description }, output, options);
  };
  const found = await Promise.all([
    ...families.map(ofFamily),
    ...plugins.map((plugin) => plugin.candidates(output, options)),
  ]);
  const dialects = [...families, ...plugins].flatMap(({ description }) => description.dialects);
  const isFallback = (name: string) =>
    Number(dialects.some((dialect) => dialect.name === name && dialect.fallback));
  const names = best(found.flat()).map(({ parser }) => parser);
  return [...new Set(names)].toSorted((one, other) => isFallback(one) - isFallback(other));
}
