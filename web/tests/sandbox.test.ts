/** A plugin that misbehaves, in Chromium. */

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { launch, visit } from "./support/browser.js";
import { scratchFolder } from "./support/paths.js";
import { rogue } from "./support/plugins.js";
import { serve } from "./support/site.js";

const files = scratchFolder();
writeFileSync(join(files, "rogue.wasm"), rogue());
writeFileSync(join(files, "stuck.wasm"), rogue("loops-in-describe"));
writeFileSync(join(files, "short.wasm"), rogue().subarray(0, 2000));

const [browser, site] = await Promise.all([launch(), serve({ files })]);
after(() => browser.close());
const page = await visit(browser, site.url);

async function loadInPage(name: string) {
  const { loadPlugin } = await import("toolsift/plugin");
  const bytes = await (await fetch(`/files/${name}`)).blob();
  return (await loadPlugin(bytes, { fileName: name, memoryBytes: 64 << 20 })).parser();
}

const parser = await page.evaluateHandle(loadInPage, "rogue.wasm");

function obey(order: string): Promise<string | null> {
  return parser.evaluate(async (loaded, text) => (await loaded.parse(text)).message.content, order);
}

test("its thread has no network, no storage, no DOM and no origin", async () => {
  const [worker] = page.workers();
  const reach = await worker!.evaluate(async (url) => {
    const works = async (attempt: () => unknown) =>
      Promise.resolve()
        .then(attempt)
        .then(
          () => true,
          () => false,
        );
    return {
      origin,
      network: await works(() => fetch(url, { mode: "no-cors" })),
      scripts: await works(() => import(url)),
      storage: await works(() => indexedDB.open("kept")),
      dom: await works(() => document),
    };
  }, `${site.url}from-the-sandbox`);
  assert.deepEqual(reach, {
    origin: "null",
    network: false,
    scripts: false,
    storage: false,
    dom: false,
  });
  assert.ok(!site.requests.includes("/from-the-sandbox"));
});

test("WASI gives it no file, variable or socket", async () => {
  assert.equal(await obey("!file rogue.wasm"), "None");
  assert.equal(await obey("!environment"), "(0, 0)");
  await assert.rejects(obey(`!socket ${new URL(site.url).host}`), /wasi:sockets.*may not use/);
});

test("each stream has an instance of its own", async () => {
  assert.deepEqual([await obey("!streams-opened"), await obey("!streams-opened")], ["1", "1"]);
});

const FAULTS = {
  "!loop": /rogue\.wasm was stopped: one call ran for over 2000 ms/,
  "!memory": /memory allocation of \d+ bytes failed/,
  "!stack": /stack/,
  "!panic": /boom/,
  "!error": /bad.*news/,
  "!invalid-json": /JSON/,
};

for (const [order, cause] of Object.entries(FAULTS)) {
  test(`${order} fails its stream with the cause, and the next stream works`, async () => {
    await assert.rejects(obey(order), cause);
    assert.equal(await obey("hello"), "1:hello;");
  });
}

test("a file that cannot serve is refused with the reason", async () => {
  await assert.rejects(page.evaluate(loadInPage, "stuck.wasm"), /stuck\.wasm was stopped/);
  await assert.rejects(
    page.evaluate(loadInPage, "short.wasm"),
    /short\.wasm was refused: .*end-of-file/s,
  );
  await assert.rejects(page.evaluate(loadInPage, "absent.wasm"), /not a WebAssembly component/);
});
