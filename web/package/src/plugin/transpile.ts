/** Turns a component's bytes into something that can run, within limits. It runs in the sandbox. */

import { instantiate as instantiateJco } from "../../generated/transpiler-glue.js";
import {
  type Guest,
  INTERFACE,
  PACKED_INTERFACE,
  type Start,
  type TypedGuest,
} from "../component.ts";
import { mapValues } from "../files.ts";
import { importGlue, TRANSPILE_OPTIONS } from "../jco.ts";
import { wasiImports } from "../wasi.ts";
import { limitModules } from "./limits.ts";
import { adapt } from "./typed-adapter.ts";

type Bytes = Uint8Array<ArrayBuffer>;

/** `transpiler` holds the core modules of jco's own component. */
export async function transpile(
  component: Bytes,
  transpiler: Record<string, Bytes>,
  memoryBytes: number,
): Promise<Start<Guest & TypedGuest>> {
  const jcoModules = await mapValues(transpiler, (bytes) => WebAssembly.compile(bytes));
  const jco = await instantiateJco((name) => jcoModules[name], wasiImports({ text: "" }));
  const { files, imports, exports } = jco.generate(component, TRANSPILE_OPTIONS);

  if (!exports.some(([name]) => name === INTERFACE))
    throw new Error(`it does not export \`${INTERFACE}\``);
  const foreign = imports.find((name) => !/^(wasi:|toolsift:parser\/)/.test(name));
  if (foreign) throw new Error(`it imports \`${foreign}\`, and a parser may import only WASI 0.2`);

  const { [`${TRANSPILE_OPTIONS.name}.js`]: source, ...cores } = Object.fromEntries(files);
  const limited = limitModules(cores, memoryBytes);
  const modules = await mapValues(limited, async (blob) =>
    WebAssembly.compile(await blob.arrayBuffer()),
  );
  const glue = await importGlue(source!);

  return (console) => {
    const used = new Set<WebAssembly.Module>();
    const instantiateOnce = (module: WebAssembly.Module, coreImports: WebAssembly.Imports) => {
      if (used.has(module)) throw new Error("it instantiates a core module twice");
      used.add(module);
      return new WebAssembly.Instance(module, coreImports);
    };
    const instance = glue((name) => modules[name], wasiImports(console), instantiateOnce);
    const typed = instance[INTERFACE];
    return { ...typed, ...(instance[PACKED_INTERFACE] ?? adapt(typed)) };
  };
}
