/** Writes into `package/generated`. Paths are relative to `web/`, where the recipes run. */

import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

export async function write(name: string, contents: string | Uint8Array): Promise<void> {
  const path = join("package/generated", name);
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, contents);
}
