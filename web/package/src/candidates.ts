/** The parsers that read an output best, within one component and then across several. */

import { identify } from "../generated/extras.js";
import { coreOptions } from "./options.ts";
import type { Runner } from "./runner.ts";
import type { Description, Options } from "./types.ts";

export interface Candidate {
  parser: string;
  /** From the stream core. Of two, the one that is less at the first difference reads better. */
  rank: number[];
}

interface Component {
  runner: Runner;
  description: Description;
  /** Absent for a built-in one. */
  fileName?: string;
}

/** The extras module must have been started. */
export function candidates(component: Component, output: string, options: Options): Candidate[] {
  const { runner, description, fileName } = component;
  return JSON.parse(identify(runner, description, fileName, output, coreOptions(options)));
}

function compare(one: Candidate, other: Candidate): number {
  return one.rank.map((value, index) => value - other.rank[index]!).find(Boolean) ?? 0;
}

/** Those that no other beats, in their order. */
export function best(all: Candidate[]): Candidate[] {
  const [first] = all.toSorted(compare);
  return all.filter((candidate) => compare(candidate, first!) === 0);
}
