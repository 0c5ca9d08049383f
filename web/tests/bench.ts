/** Measures the package in Chromium. It reads the lines of `parser-bench workloads` from stdin. */

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";

import { listParsers, type Tool } from "toolsift";

import { launch, visit } from "./support/browser.ts";
import { firstParse, gzippedBytes } from "./support/downloads.ts";
import { jsonLines } from "./support/native.ts";
import { ROOT } from "./support/paths.ts";
import { serve } from "./support/site.ts";

const FIRST_PARSE_RUNS = 5;

interface Workload {
  id: string;
  parser: string;
  tools: Tool[];
  /** One token each. */
  chunks: string[];
}

/** Runs in the page. A run opens a stream, pushes each token, reads each delta and finishes. */
async function nanosecondsPerToken(json: string): Promise<number> {
  const { parser: name, tools, chunks }: Workload = JSON.parse(json);
  const parser = await (await import("toolsift")).loadParser(name);
  const run = () => {
    const stream = parser.open({ tools });
    let deltas = 0;
    for (const chunk of chunks) deltas += stream.push(chunk).length;
    if (stream.finish().length + deltas < 2) throw new Error(`${name} released nothing`);
  };

  // The page's clock is coarse, so each sample is of many runs. The first ones warm the compiler.
  const samples = Array.from({ length: 20 }, () => {
    const began = performance.now();
    let runs = 0;
    for (; performance.now() - began < 30; runs++) run();
    return (performance.now() - began) / runs;
  });
  return (Math.min(...samples) * 1e6) / chunks.length;
}

function printTable(header: string[], rows: (string | number)[][]): void {
  const lines = [header, header.map(() => "---"), ...rows];
  console.log(`${lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n")}\n`);
}

function kilobytes(paths: string[]): number {
  return Math.round(gzippedBytes(paths) / 1000);
}

const workloads = jsonLines<Workload>(await text(process.stdin));
const [browser, site] = await Promise.all([launch(), serve()]);
console.log(`Chromium ${browser.version()}\n`);

const kindOf = ({ id }: Workload) => id.split(": ")[1]!;
const kinds = [...new Set(workloads.map(kindOf))];
const speeds = [];
for (const parser of new Set(workloads.map((workload) => workload.parser))) {
  const page = await visit(browser, site.url);
  const row: (string | number)[] = [parser];
  for (const kind of kinds) {
    const workload = workloads.find((other) => other.parser === parser && kindOf(other) === kind);
    row.push(
      workload
        ? Math.round(await page.evaluate(nanosecondsPerToken, JSON.stringify(workload)))
        : "",
    );
  }
  speeds.push(row);
  await page.close();
}
printTable(["ns a token", ...kinds], speeds);

const starts = [];
for (const { name, dialects } of listParsers()) {
  const runs = [];
  while (runs.length < FIRST_PARSE_RUNS)
    runs.push(await firstParse(browser, site, dialects[0]!.name));
  const median = runs.toSorted((one, other) => one.milliseconds - other.milliseconds)[
    FIRST_PARSE_RUNS >> 1
  ]!;
  starts.push([name, Math.round(median.milliseconds), kilobytes(median.files)]);
}
printTable(["family", "import to first result, ms", "download, KB gzipped"], starts);
await browser.close();

const generated = (...names: string[]) =>
  kilobytes(names.map((name) => join("package/generated", name)));
const transpiler = readdirSync(join(ROOT, "web/package/generated/jco")).map(
  (name) => `jco/${name}`,
);
printTable(
  ["entry point", "further download, KB gzipped"],
  [
    ["toolsift/tokenizer", generated("extras.js", "extras_bg.wasm")],
    ["toolsift/plugin", generated("sandbox-script.js", "extras_bg.wasm", ...transpiler)],
    ["toolsift/chat, besides every family", generated("chat.js", "chat_bg.wasm")],
  ],
);
