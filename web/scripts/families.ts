/** Takes the core module out of each built-in component, and lists them. */

import { readFileSync } from "node:fs";
import { join } from "node:path";

import { $init, generate } from "@bytecodealliance/jco-transpile/component";

import { EXPORTS } from "../package/src/builtin-module.ts";
import { INTERFACE } from "../package/src/component.ts";
import { importGlue, TRANSPILE_OPTIONS } from "../package/src/jco.ts";
import { wasiImports } from "../package/src/wasi.ts";
import { toJson } from "../package/src/wit-json.ts";
import { write } from "./output.ts";
import { shrink } from "./shrink.ts";

/** The same files in the same order, that of detection, as `host/plugins/build.rs` embeds. */
function componentFiles(folder: string): string[] {
  const manifest = readFileSync("../guest/Cargo.toml", "utf8");
  const members = manifest.match(/members = \[(.*?)\]/s)![1]!.match(/[\w-]+/g)!;
  const families = members.filter((name) =>
    readFileSync(`../guest/${name}/Cargo.toml`, "utf8").includes("cdylib"),
  );
  return families.map((name) => join(folder, `toolsift_${name.replaceAll("-", "_")}.wasm`));
}

/** Writes one component's module, and returns its entry in the list. */
async function writeFamily(file: string): Promise<string> {
  const files = new Map(generate(readFileSync(file), TRANSPILE_OPTIONS).files);
  const instantiate = await importGlue(files.get("parser.js")!);
  const compile = (name: string) => new WebAssembly.Module(files.get(name)!.slice());
  const description = instantiate(compile, wasiImports({ text: "" }))[INTERFACE].describe();

  const path = `families/${description.name}.wasm`;
  await write(path, shrink(files.get("parser.core.wasm")!, Object.values(EXPORTS)));
  // The path also holds from `dist`, where the list is bundled.
  return `{ description: ${toJson(description)}, url: new URL("../generated/${path}", import.meta.url) }`;
}

export async function writeFamilies(folder: string): Promise<void> {
  await $init;
  const entries = await Promise.all(componentFiles(folder).map(writeFamily));
  await write("families.js", `export const families = [\n${entries.join(",\n")}\n];\n`);
  await write(
    "families.d.ts",
    `import type { Description } from "../src/types.js";
export declare const families: { description: Description; url: URL }[];\n`,
  );
}
