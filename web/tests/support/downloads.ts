import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

import type { Browser } from "playwright-core";

import { visit } from "./browser.ts";
import { ROOT } from "./paths.ts";
import type { Site } from "./site.ts";

/** The size of files in `web/`, each gzipped alone. */
export function gzippedBytes(paths: string[]): number {
  const sizes = paths.map((path) => gzipSync(readFileSync(join(ROOT, "web", path))).length);
  return sizes.reduce((sum, size) => sum + size, 0);
}

/** Parses once in a new page. It gives the time from the import to the result, and what was fetched. */
export async function firstParse(
  browser: Browser,
  site: Site,
  parser: string,
): Promise<{ milliseconds: number; files: string[] }> {
  const page = await visit(browser, site.url);
  const earlier = site.requests.length;
  const milliseconds = await page.evaluate(async (name) => {
    const began = performance.now();
    const { parse } = await import("toolsift");
    const dialectOptions = { response_template: { fields: { content: {} } } };
    await parse('Hi.<tool_call>{"name": "find", "arguments": {}}</tool_call>', {
      parser: name,
      dialectOptions,
    });
    return performance.now() - began;
  }, parser);
  await page.close();
  return { milliseconds, files: site.requests.slice(earlier) };
}
