/** The plugins that the visitor has added. */

import { useCallback, useRef } from "preact/hooks";
import type { Plugin } from "toolsift/plugin";

import { messageOf } from "./errors.ts";
import { BUILTINS, sharedName } from "./formats.ts";
import type { Status } from "./notice.tsx";

interface Plugins {
  /** The newest is last. */
  plugins: readonly Plugin[];
  add(file: File): Promise<void>;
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

/** `report` must render the caller again. */
export function usePlugins(report: (status: Status) => void): Plugins {
  const plugins = useRef<readonly Plugin[]>([]);

  const add = useCallback(
    async (file: File) => {
      report({ tone: "busy", text: `Loading ${file.name}…` });
      try {
        const { loadPlugin } = await import("toolsift/plugin");
        const plugin = await loadPlugin(file);
        plugins.current = withPlugin(plugins.current, plugin);
        const names = plugin.description.dialects.map(({ name }) => name).join(", ");
        report({ tone: "info", text: `Added ${names} from ${file.name}. It runs in a sandbox.` });
      } catch (error) {
        report({ tone: "error", text: messageOf(error) });
      }
    },
    [report],
  );

  return { plugins: plugins.current, add };
}
