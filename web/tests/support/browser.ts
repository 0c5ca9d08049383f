import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { type Browser, chromium, type Page } from "playwright-core";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

/** Long, since a busy machine must not fail a test. */
const PATIENCE_MILLISECONDS = 180_000;

function findChromium(): string {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  const candidates = NAMES.flatMap((name) => folders.map((folder) => join(folder, name)));
  const found = process.env.CHROMIUM ?? candidates.find((path) => existsSync(path));
  if (!found) throw new Error("Chromium is not on PATH: install it, or set CHROMIUM to its path");
  return found;
}

/** With `webGpu`, a machine that has no GPU gets a software adapter. */
export function launch({ webGpu = false } = {}): Promise<Browser> {
  const args = [webGpu ? "--enable-unsafe-webgpu" : "--disable-gpu"];
  return chromium.launch({ executablePath: findChromium(), args });
}

/** Opens `url` with an empty cache. An uncaught error in the page is thrown here too. */
export async function visit(browser: Browser, url: string): Promise<Page> {
  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE_MILLISECONDS);
  page.on("pageerror", (error) => {
    throw error;
  });
  await page.goto(url);
  return page;
}
