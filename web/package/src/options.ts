import type { Options } from "./types.ts";

/** The options as `wasm/bridge/src/from_js.rs` reads them, with those that are JSON as text. */
export function coreOptions({ tools, dialectOptions, ...settings }: Options): object {
  return {
    ...settings,
    tools:
      typeof tools === "string" ? tools.replace(/^\uFEFF/, "") : JSON.stringify(tools ?? undefined),
    dialectOptions: JSON.stringify(dialectOptions ?? undefined),
  };
}
