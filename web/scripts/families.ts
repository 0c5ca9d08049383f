/** Transpiles the built-in components, and lists them. */

import { readFile } from "node:fs/promises";
import { join } from "node:path";

import { $init, generate } from "@bytecodealliance/jco-transpile/component";
import { minifySync } from "rolldown/utils";

import { importGlue, starter, TRANSPILE_OPTIONS } from "../package/src/component.js";
import type { Description } from "../package/src/types.js";
import { describe } from "../package/src/wire.js";
import { moduleUrls, write } from "./output.js";

/** The same files in the same order, that of detection, as `host/plugins/build.rs` embeds. */
async function componentFiles(folder: string): Promise<string[]> {
  const manifest = await readFile("../guest/Cargo.toml", "utf8");
  const members = manifest.match(/members = \[(.*?)\]/s)![1]!.match(/[\w-]+/g)!;
  const families = members.filter((name) => name !== "sdk");
  return families.map((name) => join(folder, `toolsift_${name.replaceAll("-", "_")}.wasm`));
}

/** Transpiles one component into a folder of its name. */
async function writeFamily(file: string): Promise<Description> {
  const { files } = generate(await readFile(file), TRANSPILE_OPTIONS);
  const { "parser.js": glueBytes, ...cores } = Object.fromEntries(files);
  const glue = new TextDecoder().decode(glueBytes);

  const modules = Object.entries(cores).map(([name, bytes]) => [
    name,
    new WebAssembly.Module(bytes.slice()),
  ]);
  const start = starter(await importGlue(glue), Object.fromEntries(modules));
  const description: Description = JSON.parse(describe(start({ text: "" })));

  // Bundlers warn of a directive that they do not know.
  const source = glue.replace('"use components";', "") + moduleUrls("", Object.keys(cores));
  await write(
    `${description.name}/parser.js`,
    minifySync("parser.js", source, { module: true }).code,
  );
  for (const [name, bytes] of Object.entries(cores))
    await write(`${description.name}/${name}`, bytes);
  return description;
}

async function writeList(
  name: string,
  imports: string[],
  entries: string[],
  type: string,
): Promise<void> {
  const described = entries.map(
    (rest, index) => `{ description: descriptions[${index}], ${rest} },`,
  );
  const lines = [`import descriptions from "./descriptions.js";`, ...imports];
  await write(
    `${name}.js`,
    [...lines, "export const families = [", ...described, "];\n"].join("\n"),
  );
  await write(
    `${name}.d.ts`,
    `import type { Transpiled } from "../src/component.js";
import type { Description } from "../src/types.js";
export declare const families: ({ description: Description } & ${type})[];\n`,
  );
}

export async function writeFamilies(folder: string): Promise<void> {
  await $init;
  const descriptions = await Promise.all((await componentFiles(folder)).map(writeFamily));
  await write("descriptions.js", `export default ${JSON.stringify(descriptions)};\n`);

  const paths = descriptions.map(({ name }) => `"./${name}/parser.js"`);
  const loaders = paths.map((path) => `load: () => import(${path})`);
  await writeList("families", [], loaders, "{ load(): Promise<Transpiled> }");

  // Some bundlers cannot split a worker's code, so the chat worker imports them all at once.
  const imports = paths.map((path, index) => `import * as family${index} from ${path};`);
  const members = paths.map((_, index) => `...family${index}`);
  await writeList("families-eager", imports, members, "Transpiled");
}
