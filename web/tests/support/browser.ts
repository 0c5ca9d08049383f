import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { type Browser, chromium, type Page } from "playwright-core";

/** Long, since a busy machine must not fail a test. */
export const TIMEOUT_MILLISECONDS = 180_000;

export function findBrowser(variable: string, names: string[]): string {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  const candidates = names.flatMap((name) => folders.map((folder) => join(folder, name)));
  const found = process.env[variable] ?? candidates.find((path) => existsSync(path));
  if (!found)
    throw new Error(`${names[0]} is not on PATH: install it, or set ${variable} to its path`);
  return found;
}

/** With `webGpu`, a machine that has no GPU gets a software adapter. */
export function launch({ webGpu = false, exposeGc = false } = {}): Promise<Browser> {
  const args = [webGpu ? "--enable-unsafe-webgpu" : "--disable-gpu"];
  if (exposeGc) args.push("--js-flags=--expose-gc");
  const executablePath = findBrowser("CHROMIUM", ["chromium", "chromium-browser", "google-chrome"]);
  return chromium.launch({ executablePath, args });
}

/** Opens `url` with an empty cache. An uncaught error in the page is thrown here too. */
export async function visit(browser: Browser, url: string): Promise<Page> {
  const page = await browser.newPage();
  page.setDefaultTimeout(TIMEOUT_MILLISECONDS);
  page.on("pageerror", (error) => {
    throw error;
  });
  await page.goto(url);
  return page;
}

/** Runs a function in a new page at `url`. The function can use nothing but its argument. */
export type RunInPage = (
  url: string,
  run: (input: string) => Promise<string>,
  input: string,
) => Promise<string>;

export function inChromium(browser: Browser): RunInPage {
  return async (url, run, input) => {
    const page = await visit(browser, url);
    return page.evaluate(run, input).finally(() => page.close());
  };
}
