/** The formats on offer: the plugins' and the built-in ones. */

import { type Description, type Dialect, listParsers } from "toolsift";
import type { Plugin } from "toolsift/plugin";

export const BUILTINS = listParsers();

export interface Format extends Dialect {
  /** Absent for a built-in format. */
  plugin?: Plugin;
}

export function allFormats(plugins: readonly Plugin[]): Format[] {
  return [
    ...plugins.flatMap((plugin) => plugin.description.dialects.map((own) => ({ ...own, plugin }))),
    ...BUILTINS.flatMap(({ dialects }) => dialects),
  ];
}

function namesOf({ name, aliases }: Dialect): string[] {
  return [name, ...aliases].map((known) => known.toLowerCase());
}

/** The format of this name or alias, in any letter case. */
export function findFormat(name: string, plugins: readonly Plugin[]): Format | undefined {
  return allFormats(plugins).find((format) => namesOf(format).includes(name.toLowerCase()));
}

export function sharedName(one: Description, other: Description): string | undefined {
  const taken = other.dialects.flatMap(namesOf);
  return one.dialects.flatMap(namesOf).find((name) => taken.includes(name));
}

/** Makes `Qwen 2.5`, `qwen2.5` and `qwen25` the same. */
function bare(text: string): string {
  return text.toLowerCase().replace(/[\s_.-]/g, "");
}

/** The formats whose name, aliases or models hold every word of `query`, exact names first. */
export function searchFormats(formats: readonly Format[], query: string): Format[] {
  const words = query.split(/\s+/).map(bare);
  const isExact = (format: Format) => Number(namesOf(format).map(bare).includes(bare(query)));
  return formats
    .filter((format) => {
      const known = bare([...namesOf(format), format.models, format.plugin?.fileName].join());
      return words.every((word) => known.includes(word));
    })
    .toSorted((one, other) => isExact(other) - isExact(one));
}
