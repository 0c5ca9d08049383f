/** Makes a core module smaller, with Binaryen. */

import binaryen from "binaryen";

/** What Rust's WebAssembly targets use by default, and SIMD. */
const FEATURES = [
  binaryen.Features.BulkMemory,
  binaryen.Features.BulkMemoryOpt,
  binaryen.Features.CallIndirectOverlong,
  binaryen.Features.Multivalue,
  binaryen.Features.MutableGlobals,
  binaryen.Features.NontrappingFPToInt,
  binaryen.Features.ReferenceTypes,
  binaryen.Features.SIMD128,
  binaryen.Features.SignExt,
].reduce((all, feature) => all | feature);

/** These give most of what `wasm-opt -Os` does, in less time. */
const PASSES = [
  "remove-unused-module-elements",
  "duplicate-function-elimination",
  "dae",
  "dce",
  "remove-unused-names",
  "remove-unused-brs",
  "optimize-instructions",
  "precompute",
  "simplify-locals",
  "vacuum",
  "reorder-locals",
  "coalesce-locals",
  "simplify-locals",
  "vacuum",
  "reorder-locals",
  "code-folding",
  "merge-blocks",
  "remove-unused-brs",
  "rse",
  "vacuum",
  "inlining-optimizing",
];

/** A function that never returns is part of a panic. It traps at once, and formats no message. */
function dropPanicMessages(module: binaryen.Module): void {
  const functions = Array.from({ length: module.getNumFunctions() }, (_, index) =>
    binaryen.getFunctionInfo(module.getFunctionByIndex(index)),
  );
  for (const { name, params, results, body } of functions) {
    if (!body || binaryen.getExpressionType(body) !== binaryen.unreachable) continue;
    // @ts-expect-error Binaryen's types ask for features here, but its code takes the module.
    const hasReturn = binaryen.getSideEffects(body, module) & binaryen.SideEffects.Branches;
    if (hasReturn) continue;
    module.removeFunction(name);
    module.addFunction(name, params, results, [], module.unreachable());
  }
}

/** Optimises a module. With `kept`, it removes the other exports and what only they reach. */
export function shrink(bytes: Uint8Array, kept?: string[]): Uint8Array {
  const exported = WebAssembly.Module.exports(new WebAssembly.Module(bytes.slice()));
  const module = binaryen.readBinary(bytes);
  try {
    module.setFeatures(FEATURES);
    for (const { name } of exported) if (kept && !kept.includes(name)) module.removeExport(name);
    dropPanicMessages(module);
    module.runPasses(PASSES);
    return module.emitBinary();
  } finally {
    module.dispose();
  }
}
