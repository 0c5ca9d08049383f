/** Writes into `package/generated`. Paths are relative to `web/`, where the recipes run. */

import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

export async function write(name: string, contents: string | Uint8Array): Promise<void> {
  const path = join("package/generated", name);
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, contents);
}

/** Exports the URLs of core modules, written out in the only way that bundlers follow. */
export function moduleUrls(folder: string, names: string[]): string {
  const entries = names.map((name) => `"${name}": new URL("./${folder}${name}", import.meta.url)`);
  return `export const modules = {${entries.join(", ")}};\n`;
}
