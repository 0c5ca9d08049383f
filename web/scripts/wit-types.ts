/** Generates the TypeScript types of the interface in `wit/`. */

import { resolve } from "node:path";

import { $init, generateTypes } from "@bytecodealliance/jco-transpile/component";

import { write } from "./output.ts";

export async function writeWitTypes(): Promise<void> {
  await $init;
  const files = generateTypes("parser", {
    wit: { tag: "path", val: resolve("../wit") },
    world: "packed-parser",
    instantiation: { tag: "sync" },
  });
  for (const [name, bytes] of files) await write(`wit/${name}`, bytes);
}
