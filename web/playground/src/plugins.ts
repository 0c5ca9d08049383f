/** The parsers that the visitor has added. */

import { useCallback, useRef, useState } from "preact/hooks";
import { type Description, listParsers } from "toolsift";
import type { Plugin } from "toolsift/plugin";

import { messageOf } from "./errors.js";
import { type Tone } from "./notice.js";

export const BUILTINS = listParsers();

interface News {
  tone: Tone;
  text: string;
}

interface Plugins {
  /** The newest is last. */
  plugins: readonly Plugin[];
  news: News | undefined;
  add(file: File): Promise<void>;
  dismiss(): void;
}

function namesIn({ dialects }: Description): string[] {
  return dialects
    .flatMap(({ name, aliases }) => [name, ...aliases])
    .map((name) => name.toLowerCase());
}

function sharedName(one: Description, other: Description): string | undefined {
  return namesIn(one).find((name) => namesIn(other).includes(name));
}

/** A plugin replaces earlier ones that have one of its names, but never a built-in parser. */
function withPlugin(plugins: readonly Plugin[], added: Plugin): Plugin[] {
  const taken = BUILTINS.map((builtin) => sharedName(builtin, added.description)).find(Boolean);
  if (taken) {
    added.close();
    throw new Error(
      `the plugin ${added.fileName} was refused: a built-in parser is named ${taken}`,
    );
  }
  const replaced = plugins.filter(({ description }) => sharedName(description, added.description));
  for (const plugin of replaced) plugin.close();
  return [...plugins.filter((plugin) => !replaced.includes(plugin)), added];
}

export function usePlugins(): Plugins {
  const plugins = useRef<readonly Plugin[]>([]);
  const [news, setNews] = useState<News>();

  const add = useCallback(async (file: File) => {
    setNews({ tone: "busy", text: `Loading ${file.name}…` });
    try {
      const { loadPlugin } = await import("toolsift/plugin");
      const plugin = await loadPlugin(file);
      plugins.current = withPlugin(plugins.current, plugin);
      const names = plugin.description.dialects.map(({ name }) => name).join(", ");
      setNews({ tone: "info", text: `Added ${names} from ${file.name}. It runs in a sandbox.` });
    } catch (error) {
      setNews({ tone: "error", text: messageOf(error) });
    }
  }, []);

  return { plugins: plugins.current, news, add, dismiss: () => setNews(undefined) };
}
