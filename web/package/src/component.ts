/** A component as jco transpiles it: core modules, and glue that links them. */

import { type Console, wasiImports } from "./wasi.js";

export const INTERFACE = "toolsift:parser/tool-parser@1.0.0";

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

/** The shape of the modules in `generated/` that hold a component. */
export interface Transpiled<Exports = ParserExports> {
  instantiate: Glue<Exports>;
  modules: Record<string, URL>;
}

export type ParserExports = Record<typeof INTERFACE, Guest>;

/** The `tool-parser` interface. An error that the component returns is thrown as a string. */
export interface Guest {
  describe(): object;
  selectMarkers(settings: object, addedTokens: string[]): Uint32Array;
  open(settings: object): void;
  push(passed: object | undefined, input: object): object;
  finish(passed: object | undefined, input: object, reason: string): object[];
}

/** Makes an instance that writes to `console`. */
export type Start = (console: Console) => Guest;

export function starter(
  glue: Glue<ParserExports>,
  modules: Record<string, WebAssembly.Module>,
): Start {
  return (console) => glue((name) => modules[name], wasiImports(console))[INTERFACE];
}

/** Evaluates the glue that jco wrote. */
export async function importGlue(source: string): Promise<Glue<ParserExports>> {
  const url = `data:text/javascript,${encodeURIComponent(source)}`;
  return (await import(/* @vite-ignore */ /* webpackIgnore: true */ url)).instantiate;
}
