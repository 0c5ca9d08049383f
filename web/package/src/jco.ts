/** A component as jco transpiles it: core modules, and glue that links them. */

import type { PackedParser } from "../generated/wit/parser.js";

/** How every parser component is transpiled, when the package is built and at run time. */
export const TRANSPILE_OPTIONS = {
  name: "parser",
  instantiation: { tag: "sync" },
  noTypescript: true,
  noNodejsCompat: true,
  noComponentErrorWrapping: true,
  perfSyncFastPath: true,
} as const;

export type Glue<Exports> = (
  getCoreModule: (name: string) => WebAssembly.Module | undefined,
  imports: object,
  instantiateCore?: (
    module: WebAssembly.Module,
    imports: WebAssembly.Imports,
  ) => WebAssembly.Instance,
) => Exports;

/** Evaluates the glue that jco wrote. */
export async function importGlue(source: Uint8Array): Promise<Glue<PackedParser>> {
  const url = `data:text/javascript,${encodeURIComponent(new TextDecoder().decode(source))}`;
  return (await import(/* @vite-ignore */ /* webpackIgnore: true */ url)).instantiate;
}
