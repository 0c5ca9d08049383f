/** Writes what a plugin's sandbox runs: jco's transpiler, and the script around it. */

import { readFile } from "node:fs/promises";
import { join } from "node:path";

import { build } from "rolldown";

import { write } from "./output.ts";

const JCO = "node_modules/@bytecodealliance/jco-transpile";

/** Only jco's own component is taken: its package would bring 100 MB of other tools to users. */
async function writeTranspiler(): Promise<void> {
  const glue = await readFile(
    join(JCO, "vendor/js-component-bindgen-component-instantiation.js"),
    "utf8",
  );
  const cores = [...new Set(glue.match(/js-component-bindgen-component\.core\d*\.wasm/g))];
  for (const name of cores) await write(`jco/${name}`, await readFile(join(JCO, "vendor", name)));
  await write("jco/LICENSE", await readFile(join(JCO, "LICENSE")));
  // Bundlers follow a URL only if it is written out in this way.
  const urls = cores.map((name) => `"${name}": new URL("./jco/${name}", import.meta.url)`);
  await write("transpiler.js", `export const modules = {${urls.join(", ")}};\n`);
  await write("transpiler.d.ts", "export declare const modules: Record<string, URL>;\n");
  await write("transpiler-glue.js", glue);
  await write(
    "transpiler-glue.d.ts",
    `import type { Glue } from "../src/jco.js";
type Transpiled = { files: [string, Uint8Array<ArrayBuffer>][]; imports: string[]; exports: string[][] };
export declare const instantiate: Glue<Promise<{ generate(component: Uint8Array, options: object): Transpiled }>>;\n`,
  );
}

export async function writeSandbox(): Promise<void> {
  await writeTranspiler();
  const { output } = await build({
    input: "package/src/plugin/worker.ts",
    external: [/^node:/],
    // The script is no module, and its `import.meta` is only in code that never runs.
    transform: { define: { "import.meta": "{}" } },
    checks: { moduleLevelDirective: false },
    output: { format: "iife", name: "sandbox", minify: true },
    write: false,
  });
  await write("sandbox-script.js", `export default ${JSON.stringify(output[0].code)};\n`);
  await write("sandbox-script.d.ts", "declare const script: string;\nexport default script;\n");
}
